//! Passwords in URLs, and in the other addresses of databases.

use std::ops::Range;

use super::{
    bytes::{
        at, before, contains, is_any_of, is_in_name, is_line_end, is_quote, is_space, rest, skip,
        skip_at_most, skip_back,
    },
    finding::Finding,
    values,
};

const KIND: &str = "url-password";

/// The password of the URL whose `://` ends at `start`.
pub fn password(text: &[u8], start: usize, read: &mut usize) -> Option<Finding> {
    let is_in_url = |byte| !is_space(byte) && !is_quote(byte) && !matches!(byte, b'<' | b'>');
    let user_end =
        skip(text, start, |byte| is_in_url(byte) && !matches!(byte, b':' | b'/' | b'?' | b'#' | b'[' | b','));
    *read = user_end;
    if at(text, user_end) != b':' {
        // A token may stand in the user's place. A Sentry DSN has a public key there.
        let end = skip(&text[..user_end], start, |byte| byte != b'@');
        let is_token = end < user_end && end >= start + 20 && values::looks_random(&text[start..end]);
        return (is_token && !contains(&text[end..user_end], "sentry"))
            .then(|| Finding::token(start..end, KIND));
    }
    // People leave `@`, `/` and `#` in a password unescaped. Digits before a `/` are a port.
    let from = user_end + 1;
    let port_end = skip_at_most(text, from, 5, |byte| byte.is_ascii_digit());
    if matches!(at(text, port_end), b'/' | b'?' | b',' | b';')
        && (port_end > from || rest(text, from).starts_with(b"//"))
    {
        return None;
    }
    let first = skip(text, from, |byte| is_in_url(byte) && byte != b'@');
    *read = first;
    if at(text, first) != b'@' || contains(&text[from..first], "://") {
        return None;
    }
    *read = skip(text, first, |byte| is_in_url(byte) && !matches!(byte, b'/' | b'?' | b','));
    // In `p@ss/w0rd@db` the first `@` is followed by no host, as `localhost/@scope` and `a.test/b@1` are.
    let second = skip_at_most(text, *read, 40, |byte| is_in_url(byte) && !matches!(byte, b'@' | b'?' | b','));
    let is_host = text[first..*read].iter().any(|byte| matches!(byte, b'.' | b':'))
        || text[first..*read] == *b"@localhost";
    if at(text, *read) == b'/' && at(text, second) == b'@' && !is_host {
        *read = second + 1;
    }
    let end = skip_back(text, *read, usize::MAX, |byte| byte != b'@') - 1;
    let host = &text[end + 1..skip(text, end + 1, is_in_name)];
    let is_documentation =
        host.split(|byte| *byte == b'.').any(|part| is_any_of(part, &["example", "host", "hostname"]));
    let value = &text[from..end];
    let is_real = is_password(value)
        && !(is_documentation
            && values::is_identifier(value)
            && !value.iter().any(u8::is_ascii_digit)
            && values::is_example(value));
    is_real.then(|| Finding::token(from..end, KIND))
}

/// The password in `user:password@tcp(host)/db`, whose `@` is at `end`.
pub fn go_dsn(text: &[u8], end: usize, read: &mut usize) -> Option<Finding> {
    let start = skip_back(text, end, end - *read, |byte| !is_space(byte) && !is_quote(byte));
    *read = end;
    let from = skip(&text[..end], start, |byte| byte != b':') + 1;
    (from < end && is_password(&text[from..end]) && !text[from..].starts_with(b"//"))
        .then(|| Finding::token(from..end, KIND))
}

/// The password in Oracle's `jdbc:oracle:thin:user/password@host`, whose user is at `start`.
pub fn oracle(text: &[u8], start: usize) -> Option<Finding> {
    let slash = skip_at_most(text, start, 128, is_in_name);
    let end = skip_at_most(text, slash, 128, |byte| byte != b'@' && !is_space(byte));
    (at(text, slash) == b'/' && at(text, end) == b'@' && is_password(&text[slash + 1..end]))
        .then(|| Finding::token(slash + 1..end, KIND))
}

/// The password in `host:5432:database:user:password`.
pub fn pgpass(text: &[u8], port: Range<usize>, read: &mut usize) -> Option<Finding> {
    let is_in_field = |byte| is_in_name(byte) || byte == b'*';
    let mut start = port.end;
    for _ in ["database", "user"] {
        let end = skip_at_most(text, start, 64, is_in_field);
        if end == start || at(text, end) != b':' {
            return None;
        }
        start = end + 1;
    }
    *read = skip(text, start, |byte| !is_space(byte));
    // An IPv6 address, and line 5432 in the output of `grep -n`, have such fields too.
    let is_address = text[port.end..*read].iter().all(|byte| byte.is_ascii_hexdigit() || *byte == b':');
    (is_in_field(before(text, port.start))
        && is_line_end(at(text, *read))
        && !is_address
        && is_password(&text[start..*read]))
    .then(|| Finding::token(start..*read, "password"))
}

/// Whether the text in a password's place is neither a template nor the word that documentation puts there.
pub fn is_password(value: &[u8]) -> bool {
    const STAND_INS: &[&str] = &[
        "password",
        "passwd",
        "pass",
        "pwd",
        "secret",
        "token",
        "bar",
        "baz",
        "foo",
        "test",
        "mypassword",
        "mypass",
        "apikey",
        "api_key",
        "port",
        "x-oauth-basic",
    ];
    let sample = &value[..value.len().min(256)];
    let is_template = (sample.contains(&b'{') && sample.contains(&b'}'))
        || sample.ends_with(b"]")
        || matches!(sample, [b'[' | b'\\', ..]);
    sample.len() >= 3 && !is_template && !values::is_placeholder(sample) && !is_any_of(sample, STAND_INS)
}
