//! The value that follows a secret's name, in the syntaxes of config files, command lines and logs.
//!
//! Source code has the same names in the same places. So each syntax has a bar: the least that a value must look like.

use std::ops::Range;

use super::{
    bytes::{
        self, at, before, contains, is_any_of, is_blank, is_in_name, is_line_end, is_quote, is_space,
        previous_word, rest, skip, skip_at_most, skip_back, skip_line_prefix, starts_with_ignore_case,
    },
    finding::{Confidence, Finding, Name},
    headers,
    labels::Label,
    names::Kind,
    values,
};

/// The least that a value must look like to be taken for a secret.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Bar {
    /// Anything but a placeholder.
    Any,
    /// A word that is no type and no example.
    Word,
    /// Letters with digits or signs.
    Mixed,
    Random,
}

#[derive(Clone, Copy, PartialEq)]
enum Syntax {
    /// `NAME=value`, and others in which nothing but a value can follow.
    Equals,
    /// `name = value`
    SpacedEquals,
    /// `name: value`
    Colon,
    /// `<name>value</name>`
    Element,
    /// `--name value`, or two columns.
    Blanks,
    /// `password value` in `.netrc`, or `ENV NAME value`.
    Directive,
}

/// Words that follow a name in declarations, schemas and prose.
const TYPES_AND_PROSE: &[&str] = &[
    "str",
    "string",
    "bytes",
    "bool",
    "boolean",
    "number",
    "integer",
    "object",
    "text",
    "char",
    "unknown",
    "never",
    "void",
    "required",
    "optional",
    "read",
    "write",
    "inherit",
    "include",
    "omit",
    "self",
    "this",
    "await",
    "input",
    "auto",
    "prompt",
    "stdin",
    "same",
    "from",
    "that",
    "will",
    "must",
    "with",
    "incorrect",
    "missing",
    "expired",
    "error",
    "failed",
    "changed",
    "enabled",
    "disabled",
    "function",
    "name",
    "data",
    "file",
    "type",
    "option",
    "flag",
    "argument",
    "then",
    "when",
];

pub fn find(text: &[u8], label: &Label, read: &mut usize, findings: &mut Vec<Finding>) {
    let Some((syntax, start)) = separator(text, label) else { return };
    if matches!(label.kind, Kind::Authorization | Kind::Cookie) {
        return headers::find(text, label, start, read, findings);
    }
    // Python writes `b'…'`.
    let opening =
        start + usize::from(matches!(at(text, start), b'b' | b'u' | b'r') && is_quote(at(text, start + 1)));
    let value = if is_quote(at(text, opening)) {
        quoted(text, label, syntax, opening)
    } else {
        unquoted(text, label, syntax, start, read)
    };
    if let Some((range, bar)) = value
        && let Some(finding) = judge(text, label, range, bar)
    {
        *read = finding.range.end;
        findings.push(finding);
    }
}

/// The finding for a value, if it clears the bar.
pub fn judge(text: &[u8], label: &Label, range: Range<usize>, bar: Bar) -> Option<Finding> {
    let value = &text[range.start..range.end.min(range.start + 256)];
    let is_random = values::looks_random(value);
    let clears = is_random
        || match bar {
            Bar::Any => true,
            Bar::Word => {
                value.len() >= 4
                    && value.iter().any(u8::is_ascii_alphanumeric)
                    && !is_any_of(value, TYPES_AND_PROSE)
                    && !values::is_primitive(value)
            }
            Bar::Mixed => is_mixed(value),
            Bar::Random => false,
        };
    if !clears
        || values::is_placeholder(value)
        || values::is_location(value)
        || (bar > Bar::Any && values::is_example(value))
    {
        return None;
    }
    let name = &text[label.name.clone()];
    let is_header = starts_with_ignore_case(name, "x-") || is_any_of(name, &["api-key", "private-token"]);
    let confidence = match (is_header, is_random) {
        (true, _) => Confidence::Token,
        (false, true) => Confidence::Random,
        (false, false) => Confidence::Named,
    };
    Some(Finding { range, name: Name::At(label.name.clone()), confidence })
}

fn is_mixed(value: &[u8]) -> bool {
    let has = |accepts: fn(&u8) -> bool| value.iter().any(accepts);
    value.len() >= 6
        && has(u8::is_ascii_alphabetic)
        && (has(u8::is_ascii_digit) || has(|byte| matches!(byte, b'!' | b'@' | b'#' | b'^')))
        && !has(|byte| is_space(*byte))
        && !values::is_primitive(value)
}

/// The syntax that follows a label, and where its value starts.
fn separator(text: &[u8], label: &Label) -> Option<(Syntax, usize)> {
    let blanks = |from| skip_at_most(text, from, 200, is_blank);
    let opening = before(text, label.start);
    // The name may be in quotes, in an index or in bold.
    let mut end = label.name.end;
    if is_quote(at(text, end)) && (is_quote(opening) || matches!(opening, b' ' | b'/' | b':')) {
        end += 1 + usize::from(at(text, end + 1) == b']');
    } else if opening == b'*' {
        end = skip_at_most(text, end, 2, |byte| byte == b'*');
    }
    let next = blanks(end);
    match rest(text, next) {
        [b'=', b'=', ..] | [b':', b':', ..] => None,
        [b'=', b'>', ..] | [b':' | b'?', b'=', ..] => Some((Syntax::SpacedEquals, blanks(next + 2))),
        [b'=', ..] if next == end => Some((Syntax::Equals, next + 1)),
        [b'=', ..] => Some((Syntax::SpacedEquals, blanks(next + 1))),
        [b':', b'*', b'*', ..] if opening == b'*' => Some((Syntax::Colon, blanks(next + 3))),
        [b':', ..] => Some(after_colon(text, blanks(next + 1))),
        [b'>', ..] if opening == b'<' => Some((Syntax::Element, next + 1)),
        _ => value_of_pair(text, label, next)
            .or_else(|| (next > end).then(|| after_blanks(text, label, end..next))?),
    }
}

fn after_colon(text: &[u8], start: usize) -> (Syntax, usize) {
    // A YAML block has its value on the next line.
    let marker = skip_at_most(text, start, 2, |byte| matches!(byte, b'|' | b'>' | b'-'));
    if marker > start && is_line_end(at(text, marker)) {
        return (Syntax::Colon, skip_line_prefix(text, skip_at_most(text, marker, 2, is_line_end)));
    }
    // A type may stand between the name and the value.
    let type_end = skip_at_most(text, start, 12, |byte| byte.is_ascii_alphabetic() || byte == b'&');
    if type_end > start && rest(text, type_end).starts_with(b" = ") && is_quote(at(text, type_end + 3)) {
        return (Syntax::SpacedEquals, type_end + 3);
    }
    (Syntax::Colon, start)
}

fn after_blanks(text: &[u8], label: &Label, blanks: Range<usize>) -> Option<(Syntax, usize)> {
    let name = &text[label.name.clone()];
    if label.is_flag || (label.is_capitals && name == b"PASSWORD" && at(text, blanks.end) == b'\'') {
        return (at(text, blanks.end) != b'-').then_some((Syntax::Blanks, blanks.end));
    }
    let indentation = label.indentation(text);
    if indentation.is_some() && is_any_of(name, &["requirepass", "masterauth"]) {
        return Some((Syntax::Directive, blanks.end));
    }
    let previous = previous_word(text, label.start);
    if label.is_capitals && is_any_of(&text[previous.clone()], &["env", "setenv", "setx", "-x", "-gx"]) {
        return Some((Syntax::Directive, blanks.end));
    }
    if name == b"password" && is_in_netrc(text, previous, blanks.end) {
        return Some((Syntax::Directive, blanks.end));
    }
    if let Some(width) = ["|", "│"]
        .iter()
        .find_map(|bar| rest(text, blanks.end).starts_with(bar.as_bytes()).then_some(bar.len()))
    {
        let start = skip_at_most(text, blanks.end + width, 200, is_blank);
        return (start > blanks.end + width).then_some((Syntax::Blanks, start));
    }
    (indentation.is_some() && text[blanks.clone()] != *b" ").then_some((Syntax::Blanks, blanks.end))
}

/// Whether `machine NAME` or `login NAME` comes before, and nothing but another entry after the value.
fn is_in_netrc(text: &[u8], mut word: Range<usize>, value: usize) -> bool {
    let next = skip_at_most(text, skip_at_most(text, value, 200, |byte| !is_space(byte)), 8, is_blank);
    if !is_line_end(at(text, next))
        && !["login ", "machine ", "account "]
            .iter()
            .any(|key| starts_with_ignore_case(rest(text, next), key))
    {
        return false;
    }
    // A line number may stand between them.
    (0..2).any(|_| {
        word = previous_word(text, word.start);
        text[word.clone()].ends_with(b"login") || text[word.clone()].ends_with(b"machine")
    })
}

/// The value of `name: X` and `value: y` in Kubernetes, of `key="X" value="y"` in XML, and of `define('X', 'y')`.
fn value_of_pair(text: &[u8], label: &Label, next: usize) -> Option<(Syntax, usize)> {
    let is_punctuation = |byte| is_quote(byte) || is_blank(byte) || matches!(byte, b':' | b'=' | b'>' | b'(');
    let key_end = skip_back(text, label.start, 6, is_punctuation);
    let key = &text[skip_back(text, key_end, 16, |byte| byte.is_ascii_alphabetic())..key_end];
    let mut position = next + usize::from(at(text, next) == b',');
    if is_any_of(key, &["define", "setenv", "putenv", "setheader", "setproperty"]) {
        let start = skip_at_most(text, position, 2, is_blank);
        return (position > next && is_quote(at(text, start))).then_some((Syntax::SpacedEquals, start));
    }
    if !is_any_of(key, &["name", "key", "parameterkey"]) {
        return None;
    }
    if rest(text, position).starts_with(b"</") {
        position = skip_at_most(text, position, 8, |byte| byte != b'>') + 1;
    }
    // AWS puts the type between the two.
    for _ in 0..2 {
        position = skip_at_most(text, position, 200, is_blank);
        if is_line_end(at(text, position)) {
            position = skip_line_prefix(text, skip_at_most(text, position, 2, is_line_end).min(text.len()));
        }
        let start = skip_at_most(text, position, 1, |byte| is_quote(byte) || byte == b'<');
        let end = skip_at_most(text, start, 16, |byte| byte.is_ascii_alphabetic());
        let (word, mark) = (text.get(start..end)?, end + usize::from(is_quote(at(text, end))));
        if is_any_of(word, &["value", "parametervalue", "string"]) {
            return match at(text, mark) {
                b'>' => Some((Syntax::Element, mark + 1)),
                b':' | b'=' => Some((Syntax::Directive, skip_at_most(text, mark + 1, 8, is_blank))),
                _ => None,
            };
        }
        if !is_any_of(word, &["type"]) {
            return None;
        }
        position = skip_at_most(text, end, 40, |byte| byte != b',' && !is_line_end(byte));
        position += usize::from(at(text, position) == b',');
    }
    None
}

/// Chooses among the bars for a password, for another secret, and for an ambiguous name.
fn bar_for(label: &Label, [password, secret, ambiguous]: [Bar; 3]) -> Bar {
    match label.kind {
        Kind::Password => password,
        Kind::Secret => secret,
        _ => ambiguous,
    }
}

/// The inside of the quotes that open at `opening`. A value that was cut short ends with its line.
pub fn inside_quotes(text: &[u8], opening: usize) -> Range<usize> {
    let quote = text[opening];
    opening + 1..skip(text, opening + 1, |byte| {
        byte != quote && byte != b'\n' && (byte != b'"' || quote > b' ')
    })
}

fn quoted(text: &[u8], label: &Label, syntax: Syntax, opening: usize) -> Option<(Range<usize>, Bar)> {
    let range = inside_quotes(text, opening);
    let value = &text[range.start..range.end.min(range.start + 256)];
    let after = skip_at_most(text, range.end + 1, 2, is_blank);
    let is_closed = at(text, range.end) == text[opening];
    // In `"password=" + x + "…"` the quote closes a string.
    let is_code = value.first().is_none_or(|first| matches!(first, b' ' | b',' | b')' | b';' | b'+' | b'.'))
        || (is_closed
            && (matches!(at(text, after), b'+' | b'%') || at(text, range.end + 1).is_ascii_alphanumeric()))
        || ["${", "{}", "%s", "{{", "$("].iter().any(|template| contains(value, template))
        || value.split(|byte| *byte == b'{').skip(1).any(|part| at(part, skip(part, 0, is_in_name)) == b'}');
    if is_code && !values::looks_random(value) {
        return None;
    }
    let is_in_call = matches!(before(text, skip_back(text, label.start, 1, is_blank)), b'(' | b',')
        || matches!(at(text, after), b',' | b')');
    let is_phrase = value.iter().any(|byte| is_space(*byte));
    // A translation of "Password" is no password.
    let is_caption =
        !value.is_ascii() || (value.first().is_some_and(u8::is_ascii_uppercase) && !is_mixed(value));
    let is_data = is_quote(before(text, label.start))
        || label.indentation(text).is_some()
        || label.is_flag
        || syntax == Syntax::Blanks;
    let bars = match syntax {
        _ if !is_closed => [Bar::Mixed, Bar::Random, Bar::Random],
        Syntax::Equals | Syntax::Directive
            if label.is_capitals && (!is_in_call || syntax == Syntax::Directive) =>
        {
            [Bar::Any, Bar::Any, Bar::Mixed]
        }
        Syntax::Colon if label.is_capitals && text[label.name.clone()].contains(&b'_') && !is_caption => {
            [Bar::Word, Bar::Word, Bar::Random]
        }
        _ if is_phrase && (is_caption || !is_data) => return None,
        _ if is_data && !is_caption => [Bar::Word, Bar::Mixed, Bar::Random],
        _ => [Bar::Mixed, Bar::Mixed, Bar::Random],
    };
    Some((range, bar_for(label, bars)))
}

fn unquoted(
    text: &[u8],
    label: &Label,
    syntax: Syntax,
    start: usize,
    read: &mut usize,
) -> Option<(Range<usize>, Bar)> {
    let opening = before(text, label.start);
    let is_in_query = syntax == Syntax::Equals && matches!(opening, b'?' | b'&');
    let is_in_list =
        syntax == Syntax::Equals && before(text, skip_back(text, label.start, 1, is_blank)) == b';';
    let is_variable = syntax == Syntax::Equals && label.is_capitals && !is_in_query && !is_in_list;
    let word_end = match syntax {
        Syntax::Element => skip(text, start, |byte| byte != b'<' && !is_line_end(byte)),
        _ if is_in_list && at(text, start) == b'{' => skip_at_most(text, start, 200, |byte| byte != b'}') + 1,
        _ if is_in_query => skip(text, start, |byte| {
            !is_space(byte) && !is_quote(byte) && !matches!(byte, b'&' | b'#' | b'<' | b'>')
        }),
        _ if is_in_list => skip(text, start, |byte| !is_space(byte) && !is_quote(byte) && byte != b';'),
        _ if is_variable => variable_end(text, label, start),
        _ => word_end(text, start),
    }
    .min(text.len());
    // A short word may hold the next label, as in `password=x,token=y`. A long one must not be read again.
    if word_end > start + 64 {
        *read = word_end;
    }
    let is_whole_line = is_variable && is_line_end(opening) && is_line_end(at(text, word_end));
    let end = skip_back(text, word_end, word_end.saturating_sub(start).min(4), |byte| {
        matches!(byte, b',' | b';') || (!is_whole_line && matches!(byte, b')' | b'}' | b'.' | b']' | b':'))
    });
    let value = text.get(start..end.min(start + 256)).filter(|value| !value.is_empty())?;
    if values::is_placeholder(&text[start..word_end.min(start + 256)])
        || matches!(value[0], b'<' | b'{' | b'[' | b'(') && !is_in_list && !is_whole_line
    {
        return None;
    }
    let next = skip_at_most(text, word_end, 200, is_blank);
    let ends_line = is_line_end(at(text, next))
        || is_quote(at(text, word_end))
        || (next > word_end && matches!(at(text, next), b'#' | b'|' | 0xe2));
    let is_identifier = values::is_identifier(value);
    let is_in_code = (end < word_end
        && text[end] != b'.'
        && !(text[end] == b';' && syntax == Syntax::Equals))
        || ["self.", "this."].iter().any(|object| starts_with_ignore_case(&text[label.name.clone()], object))
        || matches!(opening, b'(' | b'.' | b'$' | b'@');
    if !is_whole_line && syntax != Syntax::Element && values::is_expression(value)
        || is_whole_line && value.ends_with(b")") && values::is_expression(value)
    {
        return None;
    }
    let is_constant = is_identifier && value.contains(&b'_') && !value.iter().any(u8::is_ascii_lowercase);
    let is_plain =
        !is_identifier || value.iter().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit());
    let is_number =
        value.starts_with(b"0x") || value.iter().all(|byte| !byte.is_ascii_alphabetic()) && value.len() < 6;
    let indentation = label.indentation(text);
    let bars = match syntax {
        _ if is_constant || (is_number && !is_whole_line) => return None,
        Syntax::Directive => [Bar::Any, Bar::Any, Bar::Mixed],
        Syntax::Element
            if rest(text, word_end).starts_with(b"</")
                && !value.contains(&b' ')
                && (is_plain || is_mixed(value)) =>
        {
            [Bar::Word, Bar::Word, Bar::Random]
        }
        Syntax::Element => return None,
        Syntax::Equals if is_in_query => [Bar::Word, Bar::Mixed, Bar::Random],
        _ if is_in_code && is_identifier && !is_variable => [Bar::Random; 3],
        Syntax::Equals if is_variable && is_in_code => [Bar::Mixed, Bar::Mixed, Bar::Random],
        Syntax::Equals if is_variable => [Bar::Any, Bar::Any, Bar::Mixed],
        _ if is_identifier && value.contains(&b'_') && indentation != Some(0) => [Bar::Random; 3],
        Syntax::Equals if label.is_flag || indentation == Some(0) => [Bar::Word, Bar::Word, Bar::Mixed],
        Syntax::Equals
            if indentation.is_none()
                && (is_in_list || opening == b' ')
                && before(text, label.start - 1) != b',' =>
        {
            [Bar::Word, Bar::Mixed, Bar::Random]
        }
        Syntax::Equals => [Bar::Mixed, Bar::Mixed, Bar::Random],
        Syntax::Blanks if label.is_flag => [Bar::Mixed, Bar::Mixed, Bar::Mixed],
        Syntax::Colon
            if ends_line
                && indentation.is_some()
                && label.is_capitals
                && is_plain
                && text[label.name.clone()].contains(&b'_') =>
        {
            [Bar::Any, Bar::Any, Bar::Mixed]
        }
        Syntax::Colon if ends_line && indentation.is_some() && is_plain && is_blank(before(text, start)) => {
            [Bar::Word, Bar::Mixed, Bar::Random]
        }
        Syntax::SpacedEquals if ends_line && indentation == Some(0) && is_plain => {
            [Bar::Word, Bar::Mixed, Bar::Random]
        }
        Syntax::SpacedEquals if is_identifier && indentation != Some(0) => [Bar::Random; 3],
        Syntax::Blanks if !ends_line => return None,
        Syntax::Blanks if label.is_capitals && is_plain && text[label.name.clone()].contains(&b'_') => {
            [Bar::Word, Bar::Mixed, Bar::Random]
        }
        _ if ends_line || is_blank(before(text, start)) => [Bar::Mixed, Bar::Mixed, Bar::Random],
        _ => [Bar::Random; 3],
    };
    Some((start..end, bar_for(label, bars)))
}

/// The end of a value without quotes. It may hold a `;`, `&` or `,`, unless another `name=` follows that.
fn word_end(text: &[u8], start: usize) -> usize {
    let mut end = start;
    loop {
        end =
            skip(text, end, |byte| !is_space(byte) && !is_quote(byte) && !matches!(byte, b';' | b'&' | b','));
        let name_end = skip_at_most(text, end + 1, 40, is_in_name);
        if !matches!(at(text, end), b';' | b'&' | b',')
            || (name_end > end + 2 && matches!(at(text, name_end), b'=' | b':'))
        {
            return end;
        }
        end += 1;
    }
}

/// The end of an environment variable's value, which `env` and `docker inspect` print with its spaces and quotes.
fn variable_end(text: &[u8], label: &Label, start: usize) -> usize {
    let opening = before(text, label.start);
    let starts_line = is_line_end(opening) && opening != bytes::ESCAPED_NEWLINE;
    let is_in_value = |byte| !is_space(byte) || matches!(byte, bytes::ESCAPED_NEWLINE | bytes::ESCAPED_TAB);
    let end = if starts_line { skip(text, start, is_in_value) } else { word_end(text, start) };
    if end == start || label.indentation(text) != Some(0) {
        return end;
    }
    // A passphrase goes on in plain words. After `PGPASSWORD=x`, a command does too.
    let phrase_end = skip_at_most(text, end, 100, |byte| byte == b' ' || byte.is_ascii_alphanumeric());
    let command = &text[skip_at_most(text, end, 1, is_blank)..];
    let is_command = is_any_of(&command[..skip_at_most(command, 0, 12, is_in_name)], COMMANDS);
    let is_last = is_line_end(at(text, phrase_end)) || (is_quote(opening) && at(text, phrase_end) == opening);
    if is_last && !is_command { skip_back(text, phrase_end, 100, is_blank) } else { end }
}

const COMMANDS: &[&str] = &[
    "psql",
    "mysql",
    "npm",
    "npx",
    "node",
    "python",
    "python3",
    "cargo",
    "make",
    "docker",
    "go",
    "gh",
    "aws",
    "bash",
    "sh",
    "yarn",
    "pnpm",
    "bundle",
    "rails",
    "terraform",
    "pytest",
    "git",
    "restic",
];
