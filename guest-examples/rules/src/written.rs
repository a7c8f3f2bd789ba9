//! Finds the text that a program puts into files without a redirection: by a patch, by `sed`, or by inline code.

use shell_effects::{Access, Args, Step, path, text::among};

const INTERPRETERS: &str = "python node nodejs bun deno tsx ts-node ruby php perl";

/// Returns each file with its text. `code` keeps an interpreter's code for the steps that the code takes.
pub fn by_step(step: &Step, code: &mut String) -> Vec<(String, String)> {
    let given = || step.args.iter().map(String::as_str).chain([step.input]);
    let is_interpreter = among(step.program, INTERPRETERS);
    if is_interpreter && !step.word.is_empty() {
        *code = given().flat_map(|text| [text, "\n"]).collect();
    }
    let files = step.files.iter().filter(|file| matches!(file.access, Access::Change | Access::Overwrite));
    if files.clone().next().is_none() {
        return Vec::new();
    }
    let text = match step.program {
        "apply_patch" | "applypatch" | "patch" | "git" => {
            return given().flat_map(|patch| added_lines(patch, step.cwd)).collect();
        }
        "sed" | "gsed" | "perl" if !step.args.is_empty() => {
            let args = Args::parse(step.args, "e f expression file");
            let first = args
                .operands
                .iter()
                .find(|operand| !operand.is_empty())
                .filter(|_| !args.has("e expression"));
            args.values("e expression").chain(first.copied()).map(inserted_by_script).collect()
        }
        "sd" => Args::parse(step.args, "").operands.get(1).copied().unwrap_or_default().to_owned(),
        _ if is_interpreter && step.word.is_empty() => code.clone(),
        _ => return Vec::new(),
    };
    files.map(|file| (file.path.clone(), text.clone())).collect()
}

/// Returns the lines that a unified diff, or a patch in Codex's format, adds to each file.
fn added_lines(patch: &str, cwd: &str) -> Vec<(String, String)> {
    const HEADERS: [&str; 4] = ["*** Add File: ", "*** Update File: ", "*** Move to: ", "+++ b/"];
    let mut files = Vec::<(String, String)>::new();
    for line in patch.lines() {
        if let Some(file) = HEADERS.iter().find_map(|header| line.strip_prefix(header)) {
            files.push((path::resolve(cwd, file.trim()), String::new()));
        } else if let Some((added, (_, text))) = line.strip_prefix('+').zip(files.last_mut()) {
            text.extend([added, "\n"]);
        }
    }
    files
}

/// Returns the replacements of a script's `s` commands and the text of its `a`, `i` and `c`. What it searches for or
/// deletes is left out, so that removing a forbidden text is not forbidden.
fn inserted_by_script(script: &str) -> String {
    let (mut inserted, mut rest) = (String::new(), script);
    while let Some(first) = rest.chars().next() {
        rest = &rest[first.len_utf8()..];
        match (first, rest.chars().next()) {
            ('/', _) => rest = split_field(rest, '/').1,
            ('s', Some(delimiter)) => {
                let (replacement, flags) =
                    split_field(split_field(&rest[delimiter.len_utf8()..], delimiter).1, delimiter);
                inserted.extend([replacement, "\n"]);
                rest = flags.trim_start_matches(|c: char| c.is_ascii_alphanumeric());
            }
            ('a' | 'i' | 'c', _) => {
                inserted.extend([std::mem::take(&mut rest).trim_start_matches(['\\', ' ', '\n']), "\n"]);
            }
            _ => {}
        }
    }
    inserted.replace("\\n", "\n").replace('\\', "")
}

/// Splits at the first delimiter that no backslash escapes.
fn split_field(text: &str, delimiter: char) -> (&str, &str) {
    let mut is_escaped = false;
    let is_end = |c: char| {
        let is_end = c == delimiter && !is_escaped;
        is_escaped = c == '\\' && !is_escaped;
        is_end
    };
    text.split_once(is_end).unwrap_or((text, ""))
}
