//! Reads the assignments of shells, dotenv libraries, INI files and simple YAML.
//!
//! These formats disagree on quotes, escapes and comments, so each reading of a value is returned. Every line is
//! also read on its own, so that an unclosed quote cannot hide the lines after it.

use std::collections::HashMap;

use crate::types::secret_shapes::is_secret_name;

/// The words that may come before a name.
const KEYWORDS: &str = "export set setx setenv declare typeset local readonly env arg const let var";

/// The longest value that variables are filled into, so that a few lines cannot make gigabytes.
const EXPANSION_LIMIT: usize = 4096;

const NAME_LIMIT: usize = 200;

/// The most lines that backslashes join into one word.
const JOINED_LIMIT: usize = 64;

/// A name and one reading of its value.
type Assignment = (String, String);

/// Returns the assignments, and the lines that are neither an assignment nor a comment.
pub fn parse(text: &str) -> (Vec<Assignment>, Vec<&str>) {
    let (mut reader, mut others, mut start) = (Reader::default(), Vec::new(), 0);
    for line in text.split_inclusive('\n') {
        let (from_line, before) = (&text[start..], reader.found.len());
        start += line.len();
        if !line.trim_start().starts_with(['#', ';']) {
            reader.line(from_line, line.trim_end().len());
            others.extend((reader.found.len() == before).then_some(line.trim()));
        }
    }
    (reader.found, others)
}

#[derive(Default)]
struct Reader {
    found: Vec<Assignment>,
    /// The latest value of each name, for `${NAME}`.
    variables: HashMap<String, String>,
}

/// Skips keywords with their options, and the dash of a YAML list. Returns whether there was a keyword.
fn after_keywords(mut line: &str) -> (&str, bool) {
    let mut has_keyword = false;
    loop {
        line = line.trim_start_matches([' ', '\t', ';', '&']);
        let space = line.bytes().take(NAME_LIMIT).position(|byte| byte == b' ' || byte == b'\t');
        let Some((word, rest)) = space.map(|at| line.split_at(at)) else { return (line, has_keyword) };
        let is_keyword = KEYWORDS.split(' ').any(|keyword| keyword.eq_ignore_ascii_case(word));
        if !(is_keyword || word == "-" || has_keyword && word.starts_with('-'))
            || rest.trim_start().starts_with('=')
        {
            return (line, has_keyword);
        }
        (line, has_keyword) = (rest, has_keyword || is_keyword);
    }
}

/// Splits a statement into its name and the offset of its value.
fn split(statement: &str, has_keyword: bool) -> Option<(&str, usize)> {
    // A line may hold any number of statements, and searching all of it for each would take quadratic time.
    let statement = &statement[..statement.floor_char_boundary(2 * NAME_LIMIT)];
    let sign = statement.find('=').into_iter().chain(statement.find(": ")).chain(statement.find(":\t")).min();
    let space = statement.find([' ', '\t']);
    // In `setenv NAME value` and `password value`, only a space follows the name.
    let bare = space.filter(|space| {
        sign.is_none_or(|sign| !statement[(*space).min(sign)..sign].trim().is_empty())
            && (has_keyword || sign.is_none() && is_secret_name(&statement[..*space]))
    });
    let at = bare.or(sign)?;
    let name = statement[..at].trim_end_matches([':', '?', '+']).trim().trim_matches(['"', '\'']);
    let name = name.get(..5).filter(|start| start.eq_ignore_ascii_case("$env:")).map_or(name, |_| &name[5..]);
    let is_name = (1..=NAME_LIMIT).contains(&name.len())
        && name.chars().all(|c| c.is_alphanumeric() || "_.-:/@$ []".contains(c));
    // A line of base64 may end in `=` padding, which is not an assignment.
    let written = statement[at + 1..].trim();
    let is_padding =
        written.trim_matches('=').is_empty() && (written.contains('=') || name.contains(char::is_lowercase));
    (is_name && !is_padding).then_some((name, at + 1))
}

impl Reader {
    /// Reads the first `end` bytes of `text`. A value may go on after them.
    fn line(&mut self, text: &str, end: usize) {
        let (mut at, mut is_first) = (0, true);
        while at < end {
            let (statement, has_keyword) = after_keywords(&text[at..end]);
            let Some((name, offset)) = split(statement, has_keyword) else { return };
            let written = statement[offset..].trim_start();
            let start = end - written.len();
            let (word, length) = shell_word(&text[start..]);
            at = start + length;
            let follower = text.get(at..end).unwrap_or_default();
            let next_name = after_keywords(follower).0.split_once('=').map(|(name, _)| name);
            let is_followed = follower.trim_start().starts_with([';', '&', '#', '\\'])
                || next_name.is_some_and(|name| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_'));
            // The first word of `NAME=several words` is not a value of its own.
            if is_followed || follower.is_empty() {
                self.add(name, &word);
            }
            if let Some((inside, _)) = quoted(&text[start..]) {
                self.add(name, inside);
                self.add(name, &unescape(inside));
                // PowerShell and YAML double a quote to escape it.
                let doubled =
                    written.strip_prefix('\'').filter(|_| is_first).and_then(|rest| rest.strip_suffix('\''));
                doubled.into_iter().for_each(|inside| self.add(name, &inside.replace("''", "'")));
            }
            if is_first && quoted(written).is_none() {
                self.unquoted(name, written, text, end);
            }
            if !is_followed {
                return;
            }
            is_first = false;
        }
    }

    fn unquoted(&mut self, name: &str, written: &str, text: &str, end: usize) {
        if written.starts_with(['|', '>']) && written.len() <= 2 {
            let indent = |line: &str| line.len() - line.trim_start().len();
            let lines = text[end..].lines().skip(1).take_while(|line| indent(line) > indent(&text[..end]));
            return self.add(name, &lines.take(2000).map(str::trim).collect::<Vec<_>>().join("\n"));
        }
        let spaced = [" #", "\t#", " ;", "\t;"].iter().filter_map(|comment| written.find(comment)).min();
        for comment in [written.find(" #").or(written.find("\t#")), spaced, written.find('#')] {
            let value = written[..comment.unwrap_or(written.len())].trim();
            self.add(name, value);
            // The quote may be unclosed, or belong to `set "NAME=value"`.
            self.add(name, value.trim_matches(['"', '\'']));
        }
    }

    fn add(&mut self, name: &str, value: &str) {
        let expanded = self.expand(value);
        let reference = value.strip_prefix('$').filter(|rest| {
            rest.starts_with('(')
                || rest.starts_with('{') && rest.ends_with('}')
                || !rest.contains(char::is_lowercase)
        });
        let readings = [reference.is_none().then(|| value.to_owned()), expanded];
        for reading in readings.into_iter().flatten() {
            if !self.found.iter().rev().take(8).any(|(own, value)| own == name && *value == reading) {
                self.variables.insert(name.to_owned(), reading.clone());
                self.found.push((name.to_owned(), reading));
            }
        }
    }

    /// Fills in `$NAME`, `${NAME}` and `${NAME:-default}`. Returns `None` unless it knows each of them.
    fn expand(&self, value: &str) -> Option<String> {
        let (start, rest) = value.split_once('$')?;
        let mut expanded = start.to_owned();
        for part in rest.split('$') {
            let plain = || {
                part.split_at(
                    part.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(part.len()),
                )
            };
            let (inside, after) =
                part.strip_prefix('{').and_then(|part| part.split_once('}')).unwrap_or_else(plain);
            let (name, default) =
                inside.split_once(":-").map_or((inside, None), |(name, text)| (name, Some(text)));
            expanded.extend([self.variables.get(name).map(String::as_str).or(default)?, after]);
            if expanded.len() > EXPANSION_LIMIT {
                return None;
            }
        }
        Some(expanded)
    }
}

/// Reads one word as a shell does, and returns it with its length in `text`.
fn shell_word(text: &str) -> (String, usize) {
    let (mut word, mut rest, mut joined) = (String::new(), text, 0);
    while let Some(first) = rest.chars().next().filter(|c| !c.is_ascii_whitespace() && *c != ';') {
        let (before, mut after) = (rest, rest[first.len_utf8()..].chars());
        rest = match (first, quoted(rest.strip_prefix('$').unwrap_or(rest))) {
            ('\'' | '"' | '$', Some((inside, after))) => {
                word += &if first == '\'' { inside.to_owned() } else { unescape(inside) };
                after
            }
            ('\\', _) => {
                joined += usize::from(after.as_str().starts_with('\n'));
                word.extend(after.next().filter(|escaped| *escaped != '\n'));
                after.as_str()
            }
            _ => {
                word.push(first);
                after.as_str()
            }
        };
        // Quotes that pair up wrongly could carry every line's word to the end of the file.
        if joined > JOINED_LIMIT || first != '\\' && before[..before.len() - rest.len()].contains('\n') {
            break;
        }
    }
    (word, text.len() - rest.len())
}

/// Splits a text that starts with a quoted string into the string's content and the rest.
pub fn quoted(text: &str) -> Option<(&str, &str)> {
    let quote = text.chars().next().filter(|c| matches!(c, '"' | '\'' | '`'))?;
    let fence = &text[..if text.starts_with("\"\"\"") || text.starts_with("\'\'\'") { 3 } else { 1 }];
    let inside = &text[fence.len()..];
    let mut is_escaped = false;
    let (end, _) = inside.char_indices().find(|(at, c)| {
        let closes = *c == quote && !is_escaped && inside[*at..].starts_with(fence);
        is_escaped = *c == '\\' && quote == '"' && !is_escaped;
        closes
    })?;
    Some((&inside[..end], &inside[end + fence.len()..]))
}

/// Undoes the escapes of a string in double quotes.
pub fn unescape(text: &str) -> String {
    let (mut plain, mut characters) = (String::new(), text.chars());
    while let Some(character) = characters.next() {
        match (character, characters.clone().next()) {
            ('\\', Some(escaped @ ('n' | 't' | '"' | '\\' | '$' | '`' | '\''))) => {
                characters.next();
                plain.push(match escaped {
                    'n' => '\n',
                    't' => '\t',
                    other => other,
                });
            }
            _ => plain.push(character),
        }
    }
    plain
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_way_to_set_a_variable_gives_its_value() {
        for (text, value) in [
            ("A=\"unclosed\nK=\"v1 v2\"\n", "v1 v2"),
            ("A='unclosed\nK=v1\nB='x'", "v1"),
            ("K=\"v1\nB=2", "v1"),
            ("export A=1 K=v1 B=2", "v1"),
            ("A=1; export K='v1'", "v1"),
            ("declare -x K=\"v\\$1\"", "v$1"),
            ("set K=v1", "v1"),
            ("SET \"K=v1\"", "v1"),
            ("set -gx K v1", "v1"),
            ("setenv K \"v=1\"", "v=1"),
            ("$env:K=v1", "v1"),
            ("$Env:K = 'it''s'", "it's"),
            ("K=v1 ; comment", "v1"),
            ("K = two words # comment", "two words"),
            ("K='it'\\''s'", "it's"),
            ("K=v\\\n1", "v1"),
            ("  - K=v1", "v1"),
            ("K := v1", "v1"),
            ("export K=v1 \\\n  B=2", "v1"),
            ("K = \"\"\"v\"1\"\"\"", "v\"1"),
            ("A=v\nK=${A}1", "v1"),
            ("K=${K:-v1}", "v1"),
        ] {
            let (found, _) = parse(text);
            assert!(found.contains(&("K".to_owned(), value.to_owned())), "{text:?}: {found:?}");
        }
        assert_eq!(parse("Db:Password=v1").0, [("Db:Password".to_owned(), "v1".to_owned())]);
    }

    #[test]
    fn the_first_of_several_words_and_a_reference_are_no_values() {
        assert_eq!(parse("K=two words\nL=$OTHER").0, [("K".to_owned(), "two words".to_owned())]);
    }
}
