//! `find` and `fd`. What they find is written as a glob: `find src -name '*.o'` finds `src/**/*.o`.

use std::mem;

use crate::{
    Access, Args,
    budget::Result,
    path,
    shell::Shell,
    text::{UNKNOWN, among},
};

/// Tests that narrow a search by something other than a name.
const NARROWING: &str = "-mtime -mmin -atime -amin -ctime -cmin -newer -newermt -size -perm -user -group";

/// The tests that `find` has passed since the last `-o`.
#[derive(Clone, Default)]
struct Filter {
    /// Globs, of which one matches.
    names: Vec<String>,
    narrowed: bool,
    /// It finds only what holds nothing, or what it then leaves out.
    harmless: bool,
}

impl Shell<'_> {
    pub(super) fn find(&mut self, args: &[String]) -> Result<String> {
        let flags = args.iter().take_while(|word| among(word, "-H -L -P -E -x")).count();
        let count = args[flags..].iter().take_while(|word| !word.starts_with(['-', '(', '!'])).count();
        let (roots, mut words) = args[flags..].split_at(count);
        let roots: Vec<&str> =
            if count == 0 { vec!["."] } else { roots.iter().map(String::as_str).collect() };

        let (mut filter, mut branches, mut output) = (Filter::default(), Vec::new(), String::new());
        let (mut depth, mut negated, mut negated_depth, mut acted) = (0, false, None, false);
        while let Some(word) = words.split_off_first() {
            let excludes = mem::take(&mut negated) || negated_depth.is_some();
            match word.as_str() {
                "!" | "-not" => negated = true,
                "(" => (negated_depth, depth) = (negated_depth.or(excludes.then_some(depth)), depth + 1),
                ")" => (negated_depth, depth) = (negated_depth.filter(|at| *at != depth - 1), depth - 1),
                "-o" | "-or" if depth == 0 => branches.push(mem::take(&mut filter)),
                "-name" | "-iname" | "-path" | "-ipath" | "-wholename" => {
                    let glob = words.split_off_first().filter(|_| !excludes);
                    filter.names.extend(glob.map(|glob| glob.trim_start_matches("*/").to_owned()));
                }
                "-regex" | "-iregex" if !excludes => filter.names.push(format!("*{UNKNOWN}")),
                "-empty" | "-xtype" => filter.harmless |= !excludes,
                "-type" => {
                    filter.harmless |= words.split_off_first().is_some_and(|kind| kind == "l") && !excludes
                }
                "-prune" => filter.harmless |= words.first().is_some_and(|next| next == "-o"),
                "-delete" => {
                    for found in self.found(&roots, &filter)? {
                        self.touch(Access::Delete, &found, true)?;
                    }
                    self.report("find", args, "");
                    acted = true;
                }
                "-exec" | "-execdir" | "-ok" | "-okdir" => {
                    let end = words.iter().position(|word| word == ";" || word == "+").unwrap_or(words.len());
                    let found = self.found(&roots, &filter)?;
                    output += &self.launch_for_each(&words[..end], "{}", &found)?;
                    (words, acted) = (&words[end..], true);
                }
                test => filter.narrowed |= among(test, NARROWING),
            }
        }
        for filter in branches.iter().chain([&filter]).filter(|_| !acted) {
            output.extend(self.found(&roots, filter)?.iter().flat_map(|found| [found, "\n"]));
        }
        Ok(output)
    }

    pub(super) fn fd(&mut self, args: &[String]) -> Result<String> {
        let mut halves = args.splitn(2, |word| among(word, "-x -X --exec --exec-batch"));
        let options =
            Args::parse(halves.next().unwrap_or_default(), "e t d E extension type max-depth exclude");
        let pattern = options.operands.first().filter(|pattern| !matches!(**pattern, "" | "." | ".*"));
        let names = options.values("e extension").map(|extension| format!("*.{extension}"));
        let names = names.chain(pattern.map(|pattern| format!("*{}*", path::file_name(pattern)))).collect();
        let roots = options.operands.get(1..).filter(|roots| !roots.is_empty()).unwrap_or(&["."]);
        let found = self.found(roots, &Filter { names, ..Filter::default() })?;
        match halves.next() {
            Some(command) if command.iter().any(|word| word.contains("{}")) => {
                self.launch_for_each(command, "{}", &found)
            }
            Some(command) => self.launch(&[command, &found].concat(), ""),
            None => Ok(found.join("\n")),
        }
    }

    fn found(&mut self, roots: &[&str], filter: &Filter) -> Result<Vec<String>> {
        let unnamed = [if filter.narrowed { UNKNOWN.into() } else { String::new() }];
        let names = if filter.names.is_empty() { &unnamed } else { &filter.names[..] };
        let mut found = Vec::new();
        for root in roots.iter().filter(|_| !filter.harmless) {
            for name in names {
                self.budget.work(2 + (root.len() + name.len()) / 16)?;
                found.push(match name.strip_prefix("./") {
                    Some(_) => name.clone(),
                    None => format!("{root}/**/{name}"),
                });
            }
        }
        Ok(found)
    }
}
