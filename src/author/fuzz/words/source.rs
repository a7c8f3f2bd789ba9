//! Finds the literals and field names in source text. It knows no language, only what most of them share, since
//! a wrong word costs the fuzzer a few runs and nothing else.

use std::sync::LazyLock;

use regex_automata::meta::Regex;

/// What an author wrote that an input may be compared with.
#[derive(Default)]
pub struct Literals {
    /// Strings, numbers and the names of fields, in the order of the source.
    pub words: Vec<String>,
    /// Regular expressions.
    pub patterns: Vec<String>,
}

/// The indices of the expressions in `TOKENS`.
const COMMENT: usize = 0;
const RAW_STRING: usize = 1;
const STRING: usize = 2;
const PATTERN: usize = 3;
const CALL: usize = 4;

static TOKENS: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new_many(&[
        r#"(?m)(?:^|[ \t])(?://|#[ !]).*|^[ \t]*(?:use|import|from) .*|(?s:""".*?""")"#,
        r##"r#"(.*?)"#|r"([^"\n]*)"|r'([^'\n]*)'"##,
        r#""((?:[^"\\\n]|\\.)*)"|&'[a-z_]+|<'[a-z_]+|'((?:[^'\\\n]|\\.)*)'|`([^`\n]*)`"#,
        r"[(=,:!][ ]?/((?:[^/*\\ \n]|\\.)(?:[^/\\\n]|\\.)*)/[a-z]*[.,;)\n]|=~ +([^ \n]+)",
        r"[A-Za-z_.:][A-Za-z0-9_]*[(!]",
        // A field that is read or declared, a number, and a branch of a shell's `case`.
        r"\.([A-Za-z_][A-Za-z0-9_]*)|([A-Za-z_][A-Za-z0-9_]*): |([0-9][0-9_]*)|\*([a-z][a-z -]*)\*|[A-Za-z_][A-Za-z0-9_]*",
    ])
    .ok()
});

impl Literals {
    pub fn in_source(source: &str) -> Self {
        let mut literals = Self::default();
        for token in TOKENS.iter().flat_map(|tokens| tokens.captures_iter(source)) {
            let Some(span) = token.iter().skip(1).flatten().next() else { continue };
            let text = &source[span];
            match token.pattern().map_or(COMMENT, |pattern| pattern.as_usize()) {
                COMMENT | CALL => {}
                PATTERN => literals.patterns.push(text.to_owned()),
                RAW_STRING => literals.add_string(text.to_owned()),
                STRING => literals.add_string(unescaped(text)),
                _ if text.starts_with(|c: char| c.is_ascii_digit()) => {
                    literals.words.push(text.replace('_', ""));
                }
                _ => literals.words.push(text.to_owned()),
            }
        }
        literals
    }

    fn add_string(&mut self, text: String) {
        let signs = [r"\d", r"\s", r"\S", r"\w", r"\b", "]+", "]*", ".*", ".+", "(?", "|"];
        if text.len() > 2 && (text.starts_with('^') || signs.iter().any(|sign| text.contains(sign))) {
            self.patterns.push(text.clone());
        }
        // A filter for jq, such as `.tool_input.command`, names fields.
        let fields = text.split(' ').filter(|word| word.starts_with('.') && word[1..].contains('.'));
        let fields = Vec::from_iter(fields.flat_map(|path| path.split('.')).map(str::to_owned));
        self.words.push(text);
        self.words.extend(fields);
    }
}

/// Resolves the escapes that all languages agree on. Any other stays, as it does in a shell.
fn unescaped(text: &str) -> String {
    let (mut plain, mut chars) = (String::new(), text.chars());
    while let Some(next) = chars.next() {
        match (next == '\\').then(|| chars.next()).flatten() {
            Some('n') => plain.push('\n'),
            Some('r') => plain.push('\r'),
            Some('t') => plain.push('\t'),
            Some('0') => plain.push('\0'),
            Some(same @ ('\\' | '"' | '\'')) => plain.push(same),
            Some(other) => plain.extend(['\\', other]),
            None => plain.push(next),
        }
    }
    plain
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn strings_numbers_and_fields_are_words_but_comments_and_calls_are_not() {
        let source = "// Don't \"guess\".\nstruct Run<'a> { status: &'a str }\n\
                      if line.split('\\t').count() > 1_000 && run.name == \"say \\\"hi\\\"\" {}";
        assert_eq!(Literals::in_source(source).words, ["status", "\t", "1000", "name", "say \"hi\""]);
    }

    #[test]
    fn patterns_are_found_in_literals_raw_strings_and_shell_tests() {
        let source = "const a = /^v(\\d+)$/i;\nb = re.compile(r'x\\s+y')\n[[ $c =~ ^rm.* ]]\nd = e / f / g\n";
        assert_eq!(Literals::in_source(source).patterns, [r"^v(\d+)$", r"x\s+y", "^rm.*"]);
    }
}
