//! What programs print, where that can be told beforehand.

use super::Call;
use crate::{
    Args,
    budget::Result,
    path,
    shell::Shell,
    text::{FOREIGN, TYPED, UNKNOWN, among, unescape},
};

/// Programs that print nothing that matters.
const SILENT: &str = ": true false test [ exit return sleep rm cp mv chmod touch";

pub(super) const CURL_OPTIONS: &str = "o d H X u A e F T x m w output data header request user upload-file";

impl Shell<'_> {
    pub(super) fn output(&mut self, call: Call) -> Result<String> {
        let Call { program, args, input } = call;
        // Other programs with no input most likely read the files that they name.
        let input = if input == TYPED && !matches!(program, "cat" | "tee") { "" } else { input };
        let options = Args::parse(if program == "git" { Args::of_git(args).1 } else { args }, "");
        let first = options.operands.first().copied().unwrap_or_default();
        let line = match program {
            "echo" => {
                let flags = args.iter().take_while(|word| among(word, "-n -e -E -ne -en")).count();
                let text = args[flags..].join(" ");
                if args[..flags].iter().any(|flag| flag.contains('e')) { unescape(&text) } else { text }
            }
            "printf" => return self.printf(args),
            "cat" if !first.is_empty() => {
                return options.operands.iter().map(|file| self.content_or_input(file, input)).collect();
            }
            "tee" => {
                for file in options.operands {
                    self.budget.bytes(input.len())?;
                    self.write(file, input.to_owned());
                }
                return Ok(input.to_owned());
            }
            "cat" | "sort" | "uniq" | "tac" | "tr" | "head" | "tail" if !input.is_empty() => {
                return Ok(input.to_owned());
            }
            // Leaving some lines out still leaves the rest.
            "grep" if options.has("v") && !input.is_empty() => return Ok(input.to_owned()),
            "curl" | "wget" => return Ok(self.download(call)),
            "http" | "https" | "xh" | "nc" => FOREIGN.into(),
            "base64" | "xxd" if options.has("d D r decode") => FOREIGN.into(),
            "pwd" => self.scope.cwd.clone(),
            "whoami" => path::file_name(&self.place.home).to_owned(),
            "which" => first.to_owned(),
            "realpath" | "readlink" => self.locate(first),
            "basename" if !first.contains('*') => path::file_name(first).to_owned(),
            "dirname" => match first.trim_end_matches('/').rsplit_once('/') {
                Some((folder, _)) => format!("{folder}/"),
                None => ".".to_owned(),
            },
            "ls" => return Ok(listing(&options)),
            "git" if first == "rev-parse" && options.has("show-toplevel") => self.place.workspace.clone(),
            "git"
                if first == "ls-files"
                    && options.operands.len() == 1
                    && !options.has("i ignored d deleted") =>
            {
                "**".to_owned()
            }
            "mktemp" => {
                let made = format!("/tmp/tmp.{UNKNOWN}");
                self.write(&made, String::new());
                made
            }
            "mkdir" => {
                options.operands.iter().for_each(|folder| self.write(folder, String::new()));
                return Ok(String::new());
            }
            _ if among(program, SILENT) => return Ok(String::new()),
            _ if input.contains(FOREIGN) => FOREIGN.into(),
            _ => UNKNOWN.into(),
        };
        Ok(line + "\n")
    }

    fn printf(&mut self, args: &[String]) -> Result<String> {
        let Some((format, mut values)) = args.split_first() else { return Ok(String::new()) };
        let (format, mut output) = (unescape(format), String::new());
        loop {
            self.budget.bytes(format.len())?;
            let (mut rest, before) = (format.as_str(), values.len());
            while let Some((text, after)) = rest.split_once('%') {
                self.budget.work(1)?;
                let end = after.find(|c: char| c.is_ascii_alphabetic() || c == '%').map_or(0, |at| at + 1);
                let is_percent = after.starts_with('%');
                output += text;
                output += if is_percent { "%" } else { values.split_off_first().map_or("", String::as_str) };
                rest = if end == 0 { "" } else { &after[end..] };
            }
            output += rest;
            // The format is used again while it takes values.
            if values.is_empty() || values.len() == before {
                return Ok(output);
            }
        }
    }

    fn download(&mut self, Call { program, args, .. }: Call) -> String {
        let is_curl = program == "curl";
        let options = Args::parse(args, if is_curl { CURL_OPTIONS } else { "O output-document" });
        let named = options.value(if is_curl { "o output" } else { "O output-document" });
        let url = options.operands.iter().find(|operand| operand.contains("://"));
        let from_url =
            url.filter(|_| !is_curl || options.has("O remote-name")).map(|url| path::file_name(url));
        match named.or(from_url) {
            None | Some("-" | "/dev/stdout") => format!("{FOREIGN}\n"),
            Some(file) => {
                self.write(file, FOREIGN.into());
                String::new()
            }
        }
    }
}

fn listing(options: &Args) -> String {
    let entries = options.operands.iter().map(|operand| match operand.contains('*') || options.has("d") {
        true => format!("{operand}\n"),
        // The names come without their folder, so they are unknown where they are used.
        false if *operand != "." => format!("{UNKNOWN}\n"),
        false => "*\n".to_owned(),
    });
    if options.operands.is_empty() { "*\n".to_owned() } else { entries.collect() }
}
