//! The credentials in `Authorization` and cookie headers.

use super::{
    bytes::{
        at, before, contains, is_any_of, is_base64, is_blank, is_in_name, is_line_end, is_quote, is_space,
        skip, skip_at_most,
    },
    finding::{Finding, Name},
    labels::Label,
    names::Kind,
    values,
};

const SCHEMES: &[&str] =
    &["basic", "bearer", "token", "bot", "apikey", "api-key", "key", "negotiate", "ntlm", "ssws", "splunk"];

/// Parts of the names of cookies that hold a login.
const SESSION_COOKIES: &[&str] =
    &["sess", "sid", "auth", "token", "jwt", "login", "remember", "secret", "identity"];

/// The credentials of the header whose value starts at `start`.
pub fn find(text: &[u8], label: &Label, start: usize, read: &mut usize, findings: &mut Vec<Finding>) {
    // Go prints a header as a list.
    let start = start + usize::from(at(text, start) == b'[' && is_quote(at(text, start + 1)));
    let (start, quote) = match (at(text, start), before(text, label.start)) {
        (quote, _) if is_quote(quote) => (start + 1, quote),
        (_, quote) if is_quote(quote) => (start, quote),
        _ => (start, b'\n'),
    };
    if label.kind == Kind::Cookie {
        *read = cookies(text, start, findings);
    } else {
        findings.extend(authorization(text, start, quote, read));
    }
}

fn authorization(text: &[u8], start: usize, quote: u8, read: &mut usize) -> Option<Finding> {
    let scheme_end = skip_at_most(text, start, 32, is_in_name);
    let has_scheme = scheme_end > start && is_blank(at(text, scheme_end));
    let scheme = if has_scheme { &text[start..scheme_end] } else { &[] };
    let start = if has_scheme { skip_at_most(text, scheme_end, 8, is_blank) } else { start };
    let mut end = skip(text, start, |byte| is_in_credentials(byte) || byte == b':');
    *read = end;
    let value = &text[start..end];
    let has_parameters = has_scheme
        && value.split(|byte| *byte == b'=').next().is_some_and(|name| {
            name.len() < value.len()
                && is_any_of(
                    name,
                    &["username", "credential", "oauth_consumer_key", "realm", "id", "keyid", "token"],
                )
        });
    let is_real = if has_parameters {
        end = skip(text, start, |byte| byte != quote && !is_line_end(byte));
        *read = end;
        text[start..end].split(|byte| !is_base64(*byte)).any(values::looks_random)
            && !contains(&text[start..end], "[redacted:")
    } else {
        let is_word =
            value.iter().all(u8::is_ascii_alphabetic) && (values::is_wordy(value) || value.len() < 8);
        let is_whole = is_space(at(text, end))
            || is_quote(at(text, end))
            || matches!(at(text, end), b',' | b';' | b')' | b'}' | b']');
        let is_known = is_any_of(scheme, SCHEMES)
            && value.len() >= 6
            && !is_word
            && (value.iter().any(u8::is_ascii_digit) && value.len() >= 8 && !contains(value, "test")
                || !values::is_example(value));
        is_whole
            && !values::is_placeholder(value)
            && (is_known || (values::looks_random(value) && !values::is_expression(value)))
    };
    is_real.then(|| Finding::token(start..end, "authorization"))
}

/// Finds the session cookies in `a=1; b=2`, and returns where the list ends.
fn cookies(text: &[u8], mut start: usize, findings: &mut Vec<Finding>) -> usize {
    loop {
        let name = start..skip_at_most(text, start, 100, is_in_name);
        if at(text, name.end) != b'=' {
            return start;
        }
        let from = name.end + 1 + usize::from(is_quote(at(text, name.end + 1)));
        let end = skip(text, from, |byte| byte != b';' && !is_space(byte) && !is_quote(byte));
        let value = &text[from..end.min(from + 256)];
        let is_session = SESSION_COOKIES.iter().any(|part| contains(&text[name.clone()], part));
        let is_secret = if is_session {
            value.len() >= 6 && !values::is_example(value)
        } else {
            values::looks_random(value)
        };
        if is_secret
            && !values::is_placeholder(value)
            && !values::is_location(value)
            && !value.contains(&b'{')
        {
            findings.push(Finding { name: Name::At(name), ..Finding::token(from..end, "cookie") });
        }
        start = end + usize::from(is_quote(at(text, end)));
        if at(text, start) != b';' {
            return start;
        }
        start = skip_at_most(text, start + 1, 2, is_blank);
    }
}

/// A random token after `Bearer `, wherever that stands.
pub fn bearer(text: &[u8], start: usize, read: &mut usize) -> Option<Finding> {
    *read = skip(text, start, is_in_credentials);
    let end = *read - usize::from(*read > start && text[*read - 1] == b'.');
    let value = &text[start..end];
    (values::looks_random(value) && !values::is_example(value) && !values::is_placeholder(value))
        .then(|| Finding::token(start..end, "authorization"))
}

fn is_in_credentials(byte: u8) -> bool {
    is_base64(byte) || matches!(byte, b'-' | b'_' | b'.' | b'~' | b'=' | b'%' | b'|')
}
