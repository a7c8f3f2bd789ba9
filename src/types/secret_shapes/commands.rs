//! Passwords in commands whose flags do not say so: `curl -u`, `mysql -p`, and SQL's `IDENTIFIED BY`.

use std::ops::Range;

use super::{
    bytes::{
        at, before, inside_quotes, is_blank, is_in_name, is_line_end, is_quote, is_space, previous_word,
        rest, skip, skip_at_most,
    },
    finding::{Confidence, Finding, Name},
    urls,
};

/// The passwords among the arguments of the program whose name starts at `start`.
pub fn find(text: &[u8], start: usize, read: &mut usize, findings: &mut Vec<Finding>) {
    if is_in_name(before(text, start)) {
        return;
    }
    let mut position = skip(text, start, is_in_name);
    let program = &text[start..position];
    let flags: &[&str] = match program {
        b"curl" => &["--user", "--proxy-user", "-u", "-U", "-su", "-sSu"],
        b"mysql" | b"mysqldump" | b"mysqladmin" | b"sshpass" => &["-p"],
        b"redis-cli" => &["-a"],
        _ => return,
    };
    loop {
        position = skip(text, position, is_blank);
        if at(text, position) == b'\\' && is_line_end(at(text, position + 1)) {
            position = skip_at_most(text, position + 1, 2, is_line_end);
            continue;
        }
        *read = position;
        if is_line_end(at(text, position)) || matches!(at(text, position), b'|' | b';' | b'&') {
            return;
        }
        let flag = flags.iter().find(|flag| {
            rest(text, position).starts_with(flag.as_bytes()) && at(text, position + flag.len()) != b'-'
        });
        if let Some(flag) = flag {
            position += flag.len();
            // After `mysql -p` and a space comes the database.
            if !program.starts_with(b"mysql") {
                position = skip_at_most(text, position, 8, |byte| is_blank(byte) || byte == b'=');
            }
            let mut value = argument(text, position);
            position = value.end;
            if program == b"curl" {
                value.start = value.end.min(skip(&text[..value.end], value.start, |byte| byte != b':') + 1);
            }
            findings.extend(password(text, value));
            // What follows belongs to the command that `sshpass` runs.
            if program == b"sshpass" {
                return;
            }
        }
        position = skip(text, position, |byte| !is_space(byte));
    }
}

/// The password in the quotes at `start`.
pub fn sql_password(text: &[u8], start: usize) -> Option<Finding> {
    // Prose has these words too, but no quoted account before them.
    let account = previous_word(text, start - "identified by ".len());
    let is_sql = text[..start].ends_with(b"BY ")
        || is_quote(before(text, account.end)) && text[account].contains(&b'@');
    (is_sql && is_quote(at(text, start))).then(|| password(text, argument(text, start)))?
}

fn argument(text: &[u8], start: usize) -> Range<usize> {
    if is_quote(at(text, start)) {
        inside_quotes(text, start)
    } else {
        start..skip(text, start, |byte| !is_space(byte) && !is_quote(byte))
    }
}

fn password(text: &[u8], range: Range<usize>) -> Option<Finding> {
    urls::is_password(&text[range.clone()]).then_some(Finding {
        range,
        name: Name::Kind("password"),
        confidence: Confidence::Named,
    })
}
