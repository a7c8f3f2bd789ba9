//! Works out values and conditions for one row. `None` means that the answer is not known.

use super::tokens::{Token, cut, split};
use crate::{short, tasks::Task};

pub fn value(tokens: &[Token], row: &Task) -> Option<String> {
    match tokens {
        [Token::Text(text)] => Some(short(text)),
        [Token::Group(inner)] => value(inner, row),
        [name] if name.word() == "id" => Some(row.id.clone()),
        [name] if name.word() == "title" => Some(row.text.clone()),
        [name] if name.word() == "status" => Some(row.status.clone()),
        [Token::Quoted(text)] => Some(short(text)),
        [Token::Word(number)] if number.bytes().all(|byte| byte.is_ascii_digit()) => Some(short(number)),
        [case, inner @ .., end] if case.is("case") && end.is("end") && cut(inner, "case").1.is_none() => {
            let (branches, otherwise) = cut(inner, "else");
            let mut branches = split(branches, "when");
            let subject = branches.next()?;
            for (test, result) in branches.map(|branch| cut(branch, "then")) {
                let fits = match subject {
                    [] => holds(test, row)?,
                    _ => value(subject, row)? == value(test, row)?,
                };
                if fits {
                    return value(result?, row);
                }
            }
            value(otherwise?, row)
        }
        _ => None,
    }
}

pub fn holds(tokens: &[Token], row: &Task) -> Option<bool> {
    // One part that is true decides an `OR`, and one that is false an `AND`.
    for (keyword, deciding) in [("or", true), ("and", false)] {
        if cut(tokens, keyword).1.is_some() {
            let parts = Vec::from_iter(split(tokens, keyword).map(|part| holds(part, row)));
            return match parts.contains(&Some(deciding)) {
                true => Some(deciding),
                false => (!parts.contains(&None)).then_some(!deciding),
            };
        }
    }
    let one = |token| value(std::slice::from_ref(token), row);
    match tokens {
        [Token::Group(inner)] => holds(inner, row),
        [not, Token::Group(inner)] if not.is("not") => holds(inner, row).map(|holds| !holds),
        [left, operator, right] => compare(&one(left)?, operator.word(), right, row),
        [left, not, operator, right] | [left, operator, not, right] if not.is("not") => {
            compare(&one(left)?, operator.word(), right, row).map(|holds| !holds)
        }
        _ => None,
    }
}

fn compare(left: &str, operator: &str, right: &Token, row: &Task) -> Option<bool> {
    let text = || value(std::slice::from_ref(right), row);
    match (operator, right) {
        ("=" | "==" | "is", _) => Some(left == text()?),
        ("!=" | "<>", _) => Some(left != text()?),
        ("like", _) => is_like(&left.to_ascii_lowercase(), &text()?.to_ascii_lowercase()),
        ("in", Token::Group(list)) => {
            let listed: Option<Vec<_>> = split(list, ",").map(|item| value(item, row)).collect();
            Some(listed?.iter().any(|item| item == left))
        }
        _ => None,
    }
}

/// Knows `%` at either end, and takes `_` for itself, as it is meant in an id.
fn is_like(text: &str, pattern: &str) -> Option<bool> {
    let middle = pattern.trim_matches('%');
    (!middle.contains('%')).then(|| match (pattern.starts_with('%'), pattern.ends_with('%')) {
        (true, true) => text.contains(middle),
        (true, false) => text.ends_with(middle),
        (false, true) => text.starts_with(middle),
        (false, false) => text == middle,
    })
}
