//! Marks that stand in a text for what cannot be known before the command runs.
//!
//! They are Unicode noncharacters, so they survive being quoted, piped and parsed again.

/// Some text: the output of a program, say.
pub const UNKNOWN: char = '\u{FDD0}';
/// A variable that the command does not set, and that may well be empty.
pub const UNSET: char = '\u{FDD1}';
/// Text that was downloaded or decoded.
pub const FOREIGN: char = '\u{FDD2}';
/// A variable that the command does not set, but makes sure is not empty. As a path, it is not the root.
pub const SOME_NAME: &str = "./\u{FDD0}";
/// What may be typed into the terminal after the command has started. It is the command's first input.
pub(crate) const TYPED: &str = "\u{FDD3}";

const MARKS: [char; 3] = [UNKNOWN, UNSET, FOREIGN];

pub fn is_known(text: &str) -> bool {
    !text.contains(MARKS)
}

/// The text for a person to read: short, on one line, and with `…` for each mark.
pub fn shown(text: &str) -> String {
    let mut plain = String::new();
    for (count, c) in text.chars().enumerate() {
        plain.push(match c {
            c if count == 200 || MARKS.contains(&c) => '…',
            c if c.is_control() => ' ',
            c => c,
        });
        if count == 200 {
            break;
        }
    }
    plain
}

/// Whether `word` is in a list of words with spaces between them.
pub fn among(word: &str, list: &str) -> bool {
    const ONES: u64 = u64::MAX / 255;
    let (word, list) = (word.as_bytes(), list.as_bytes());
    let Some(&first) = word.first() else { return false };
    let is_item = |at: usize| {
        (at == 0 || list[at - 1] == b' ')
            && list.get(at + word.len()).map_or(at + word.len() == list.len(), |next| *next == b' ')
            && list[at..].starts_with(word)
            && !word.contains(&b' ')
    };
    // These searches are most of a guard's work, so the first letter is looked for in eight bytes at once.
    let (mut rest, letters) = (list, ONES * u64::from(first));
    while let Some((chunk, more)) = rest.split_first_chunk() {
        let others = u64::from_le_bytes(*chunk) ^ letters;
        let mut found = others.wrapping_sub(ONES) & !others & (ONES << 7);
        while found != 0 {
            if is_item(list.len() - rest.len() + found.trailing_zeros() as usize / 8) {
                return true;
            }
            found &= found - 1;
        }
        rest = more;
    }
    (list.len() - rest.len()..list.len()).any(|at| list[at] == first && is_item(at))
}

pub(crate) fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| !c.is_ascii_digit())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

/// Splits `NAME=value`.
pub(crate) fn assignment(word: &str) -> Option<(&str, &str)> {
    word.split_once('=').filter(|(name, _)| is_name(name))
}

/// Decodes backslash escapes as `printf` and `$'…'` do. A NUL becomes a line break, as both end an item.
pub(crate) fn unescape(text: &str) -> String {
    let (mut plain, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once('\\') {
        plain.push_str(before);
        let (radix, start, most) = if after.starts_with('x') { (16, 1, 2) } else { (8, 0, 3) };
        let end = start + after[start..].chars().take(most).take_while(|c| c.is_digit(radix)).count();
        if let Ok(code) = u8::from_str_radix(&after[start..end], radix) {
            plain.push(if code == 0 { '\n' } else { code.into() });
            rest = &after[end..];
            continue;
        }
        let mut chars = after.chars();
        plain.extend(chars.next().map(|c| match c {
            'n' | 'r' => '\n',
            't' => '\t',
            c => c,
        }));
        rest = chars.as_str();
    }
    plain + rest
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_item_is_among_a_list_wherever_it_stands() {
        let all = "a ab ba abc  b` é --long-option aaaaaaaaa c";
        let cuts = || all.char_indices().map(|(at, _)| at).chain([all.len()]);
        let pieces = || cuts().flat_map(|start| cuts().filter_map(move |end| all.get(start..end)));
        for list in pieces() {
            for word in pieces().filter(|word| word.len() < 15) {
                let expected = !word.is_empty() && list.split(' ').any(|item| item == word);
                assert_eq!(among(word, list), expected, "{word:?} in {list:?}");
            }
        }
    }
}
