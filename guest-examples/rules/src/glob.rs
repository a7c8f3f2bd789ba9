//! Matches globs with `*`, `?`, `[a-z]` and `{a,b}`. Unlike `shell_effects::path`, it knows what a class holds.

use std::str::Chars;

const FORM_LIMIT: usize = 256;

#[derive(Clone, Copy, PartialEq)]
pub enum Case {
    Exact,
    Any,
}

pub fn is_glob(text: &str) -> bool {
    text.bytes().any(|byte| matches!(byte, b'*' | b'?' | b'['))
}

/// Returns the patterns that the braces of a rule's pattern stand for. The host has refused one with too many.
pub fn forms(pattern: &str) -> Vec<&str> {
    try_forms(pattern).unwrap_or_default()
}

/// Returns `None` if there are more than `FORM_LIMIT`.
pub fn try_forms(pattern: &str) -> Option<Vec<&str>> {
    let (mut pending, mut forms) = (vec![pattern], Vec::new());
    while let Some(form) = pending.pop() {
        if pending.len() + forms.len() >= FORM_LIMIT {
            return None;
        }
        match form.rsplit_once('{').and_then(|(head, rest)| Some((head, rest.split_once('}')?))) {
            // The instance ends with the call.
            Some((head, (choices, tail))) => {
                pending.extend(choices.split(',').map(|choice| &*[head, choice, tail].concat().leak()));
            }
            None => forms.push(form),
        }
    }
    Some(forms)
}

/// Looks only at the first and the last letter, which rule out most patterns in a few instructions.
#[inline(always)]
pub fn is_ruled_out(pattern: &str, text: &str) -> bool {
    let (pattern, text) = (pattern.as_bytes(), text.as_bytes());
    if pattern.is_empty() || text.is_empty() {
        return false;
    }
    let differs = |wanted: u8, own: u8| wanted | 32 != own | 32 && wanted.is_ascii_alphanumeric();
    differs(pattern[0], text[0]) || differs(pattern[pattern.len() - 1], text[text.len() - 1])
}

pub fn matches(pattern: &str, text: &str, case: Case) -> bool {
    if is_ruled_out(pattern, text) {
        return false;
    }
    if pattern == text {
        return true;
    }
    if pattern.contains('{') {
        forms(pattern).into_iter().any(|form| matches_form(form, text, case))
    } else {
        matches_form(pattern, text, case)
    }
}

fn matches_form(pattern: &str, text: &str, case: Case) -> bool {
    let (mut pattern, mut text, mut retry) = (pattern.chars(), text.chars(), None::<(Chars, Chars)>);
    loop {
        let wanted = pattern.next();
        if wanted == Some('*') {
            retry = Some((pattern.clone(), text.clone()));
            continue;
        }
        match (wanted, text.next()) {
            (None, None) => return true,
            (Some(wanted), Some(c)) if accepts(wanted, &mut pattern, c, case) => continue,
            _ => {}
        }
        let Some((after_star, covered)) = &mut retry else { return false };
        if covered.next().is_none() {
            return false;
        }
        (pattern, text) = (after_star.clone(), covered.clone());
    }
}

/// Checks one character against the item that starts with `wanted`, and takes the rest of that item from `pattern`.
fn accepts(wanted: char, pattern: &mut Chars, c: char, case: Case) -> bool {
    let cases = if case == Case::Any { [c.to_ascii_lowercase(), c.to_ascii_uppercase()] } else { [c, c] };
    match wanted {
        '?' => true,
        '\\' => pattern.next().is_some_and(|wanted| cases.contains(&wanted)),
        '[' => {
            let is_negated = pattern.as_str().starts_with(['!', '^']) && pattern.next().is_some();
            let (mut is_listed, mut is_first) = (false, true);
            while let Some(first) = pattern.next().filter(|first| is_first || *first != ']') {
                let is_range = pattern.as_str().starts_with('-') && !pattern.as_str().starts_with("-]");
                let last = if is_range { pattern.nth(1).unwrap_or(first) } else { first };
                is_listed |= cases.iter().any(|c| (first..=last).contains(c));
                is_first = false;
            }
            is_listed != is_negated
        }
        wanted => cases.contains(&wanted),
    }
}
