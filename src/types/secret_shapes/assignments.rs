//! The value that follows a secret's name, in the syntaxes of config files, command lines and logs.
//!
//! Source code has the same names in the same places. So each syntax has a bar: the least that a value must look like.

use std::ops::Range;

use super::{
    bars::{Bar, is_mixed, judge},
    bytes::{
        self, at, before, contains, inside_quotes, is_any_of, is_blank, is_in_name, is_line_end, is_quote,
        is_space, previous_word, rest, skip, skip_at_most, skip_back, starts_with_ignore_case,
    },
    finding::Finding,
    headers,
    labels::Label,
    names::Kind,
    separators::{Syntax, separator},
    values,
};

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

/// Chooses among the bars for a password, for another secret, and for an ambiguous name.
fn bar_for(label: &Label, [password, secret, ambiguous]: [Bar; 3]) -> Bar {
    match label.kind {
        Kind::Password => password,
        Kind::Secret => secret,
        _ => ambiguous,
    }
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
        || ["${", "{}", "%s", "{{", "$(", "\\x", "\\u"].iter().any(|template| contains(value, template))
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
        || (label.indentation(text).is_some() && !text[label.name.clone()].contains(&b'.'))
        || label.is_flag
        || syntax == Syntax::Blanks;
    let bars = match syntax {
        _ if !is_closed => [Bar::Mixed, Bar::Random, Bar::Random],
        Syntax::Equals | Syntax::Directive
            if label.is_capitals && (!is_in_call || syntax == Syntax::Directive) =>
        {
            [Bar::Any, Bar::Any, Bar::Mixed]
        }
        Syntax::Directive => [Bar::Word, Bar::Word, Bar::Mixed],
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
            !is_space(byte) && !is_quote(byte) && !matches!(byte, b'&' | b'#' | b'<' | b'>' | b')')
        }),
        _ if is_in_list => list_item_end(text, start),
        _ if is_variable => variable_end(text, label, start),
        _ => word_end(text, start),
    }
    .min(text.len());
    // A short word may hold the next label, as in `password=x,token=y`. A long one must not be read again.
    if word_end > start + 64 {
        *read = word_end;
    }
    if is_in_list && at(text, start) == b'{' {
        return Some((start..word_end, Bar::Mixed));
    }
    let is_whole_line = is_variable && is_line_end(opening) && is_line_end(at(text, word_end));
    let end = skip_back(text, word_end, word_end.saturating_sub(start).min(4), |byte| {
        matches!(byte, b',' | b';') || (!is_whole_line && matches!(byte, b')' | b'}' | b'.' | b']' | b':'))
    });
    let value = text.get(start..end.min(start + 256)).filter(|value| !value.is_empty())?;
    // Most names in a log or in code are followed by something too short to clear any bar of theirs.
    let is_hopeless = label.kind == Kind::Ambiguous
        && value.len() < 16
        && syntax == Syntax::Colon
        && !text[label.name.clone()].contains(&b'_');
    if is_hopeless
        || (matches!(value[0], b'<' | b'{' | b'[' | b'(') && !is_in_list && !is_whole_line)
        || (end < word_end && values::is_placeholder(&text[start..word_end.min(start + 256)]))
    {
        return None;
    }
    let next = skip_at_most(text, word_end, 200, is_blank);
    let ends_line = is_line_end(at(text, next))
        || is_quote(at(text, word_end))
        || (next > word_end
            && (at(text, next) == b'#' || (at(text, next) == b'|' && syntax == Syntax::Blanks)));
    let is_identifier = values::is_identifier(value);
    let is_in_code = (end < word_end
        && text[end] != b'.'
        && !(text[end] == b';' && syntax == Syntax::Equals))
        || ["self.", "this."].iter().any(|object| starts_with_ignore_case(&text[label.name.clone()], object))
        || matches!(opening, b'(' | b'.' | b'$' | b'@');
    if !is_whole_line
        && syntax != Syntax::Element
        && (values::is_expression(value) || at(text, end) == b')' && value.contains(&b'('))
        || is_whole_line && value.ends_with(b")") && values::is_expression(value)
    {
        return None;
    }
    let is_constant = is_identifier && value.contains(&b'_') && !value.iter().any(u8::is_ascii_lowercase);
    let is_plain =
        !is_identifier || value[1..].iter().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit());
    let is_number =
        value.starts_with(b"0x") || value.iter().all(|byte| !byte.is_ascii_alphabetic()) && value.len() < 6;
    let is_setting = label.is_capitals && text[label.name.clone()].contains(&b'_');
    let indentation = label.indentation(text);
    let bars = match syntax {
        Syntax::Equals if is_whole_line && !is_in_code && label.kind != Kind::Ambiguous => [Bar::Any; 3],
        _ if is_constant || is_number => return None,
        // No type annotation has a name in capitals and a lone word.
        Syntax::Colon
            if ends_line && indentation.is_some() && is_setting && !is_in_code && !values::is_type(value) =>
        {
            [Bar::Any, Bar::Any, Bar::Mixed]
        }
        _ if is_identifier && !is_variable && values::names_a_secret(value) => return None,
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
        Syntax::Equals if is_variable && text[label.name.clone()].ends_with(b"TOKEN") => [Bar::Any; 3],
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
        // Prose goes on in words after a flag. A command line has another flag before it or after it.
        Syntax::Blanks
            if label.is_flag
                && is_plain
                && (rest(text, next).starts_with(b"--") || ends_line && follows_flag(text, label)) =>
        {
            [Bar::Word, Bar::Mixed, Bar::Mixed]
        }
        Syntax::Blanks if label.is_flag => [Bar::Mixed; 3],

        Syntax::Colon if ends_line && indentation.is_some() && is_plain && is_blank(before(text, start)) => {
            [Bar::Word, Bar::Mixed, Bar::Random]
        }
        Syntax::SpacedEquals if ends_line && indentation == Some(0) && is_plain => {
            [Bar::Word, Bar::Mixed, Bar::Random]
        }
        Syntax::SpacedEquals if is_identifier && indentation != Some(0) => [Bar::Random; 3],
        Syntax::Blanks if !ends_line => return None,
        // A parameter's documentation goes on in words.
        Syntax::Colon if !ends_line && indentation.is_some_and(|spaces| spaces > 1) => [Bar::Random; 3],
        Syntax::Blanks if is_setting && is_plain => [Bar::Word, Bar::Mixed, Bar::Random],
        _ if ends_line || (is_blank(before(text, start)) && !is_in_code) => {
            [Bar::Mixed, Bar::Mixed, Bar::Random]
        }
        _ => [Bar::Random; 3],
    };
    Some((start..end, bar_for(label, bars)))
}

fn follows_flag(text: &[u8], label: &Label) -> bool {
    let argument = previous_word(text, label.start);
    at(text, previous_word(text, argument.start).start) == b'-' && !is_any_of(&text[argument], &["and", "or"])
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

/// The end of a value in a connection string. It may hold spaces, if a `;` closes it.
fn list_item_end(text: &[u8], start: usize) -> usize {
    let end = skip(text, start, |byte| !is_space(byte) && !is_quote(byte) && byte != b';');
    let phrase_end = skip_at_most(text, end, 60, |byte| byte == b' ' || byte.is_ascii_alphanumeric());
    if end > start && at(text, phrase_end) == b';' { phrase_end } else { end }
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
