//! What a value looks like: a placeholder, an example, words, or random characters.

use super::bytes::{contains, is_any_of, is_in_name, is_space, skip, starts_with_ignore_case};

const NO_VALUES: &[&str] = &[
    "true",
    "false",
    "null",
    "none",
    "nil",
    "nullptr",
    "undefined",
    "yes",
    "no",
    "on",
    "off",
    "0",
    "1",
    "n/a",
    "unset",
    "empty",
    "redacted",
    "hidden",
    "masked",
    "filtered",
    "todo",
    "tbd",
    "placeholder",
];

pub fn is_placeholder(value: &[u8]) -> bool {
    let value = value.trim_ascii();
    let is_variable = |name: &[u8]| {
        let name = &name[..skip(name, 0, |byte| byte != b'/')];
        let is_one_case =
            !name.iter().any(u8::is_ascii_lowercase) || !name.iter().any(u8::is_ascii_uppercase);
        name.iter().all(|byte| is_in_name(*byte) || *byte == b':')
            && (is_one_case || !name.iter().any(u8::is_ascii_digit))
    };
    match value {
        []
        | [b'$', b'{' | b'(', ..]
        | [b'{', b'{' | b'%', ..]
        | [b'#' | b'%', b'{' | b'(', ..]
        | [b'<', b'%', ..] => true,
        [b'<', .., b'>'] | [b'%', .., b'%'] | [b'@', .., b'@'] | [b'_', b'_', .., b'_', b'_'] => true,
        [b'{', inside @ .., b'}'] | [b'[', inside @ .., b']'] | [b'(', inside @ .., b')']
            if inside.len() < 4 || (is_wordy(inside) && inside.iter().all(|byte| !byte.is_ascii_digit())) =>
        {
            true
        }
        [b'$', name @ ..] if is_variable(name) => true,
        [b'%', b's' | b'v' | b'd' | b'q' | b'r'] => true,
        _ => {
            // A mask may show a few characters at either end.
            let is_mask = value
                .iter()
                .all(|byte| matches!(byte, b'*' | b'x' | b'X' | b'.' | b'-' | b'_' | b'#' | b'?'))
                || value
                    .windows(3)
                    .any(|three| matches!(three, b"***" | b"..." | b"\xe2\x80\xa6" | b"\xe2\x80\xa2"));
            is_mask
                || is_any_of(value, NO_VALUES)
                || (value.contains(&b'[') && (contains(value, "[redacted:") || contains(value, "[secret:")))
                || asks_for_a_value(value)
        }
    }
}

/// `your-api-key`, `TOKEN_GOES_HERE` or `sk-xxxxxxxx`.
fn asks_for_a_value(value: &[u8]) -> bool {
    value.ends_with(b"-xxx")
        || (value.starts_with(b"xxxxxx") || value.len() < 80)
            && (contains(value, "xxxxxx")
                || words(value).any(|word| is_any_of(word, &["your", "here", "insert", "replace"]))
                    && is_wordy(value))
}

const EXAMPLE_WORDS: &[&str] = &[
    "any",
    "asdf",
    "bad",
    "bar",
    "baz",
    "blah",
    "bogus",
    "default",
    "demo",
    "dummy",
    "eggs",
    "example",
    "fake",
    "foo",
    "foobar",
    "hello",
    "invalid",
    "key",
    "mock",
    "my",
    "new",
    "not",
    "old",
    "other",
    "pass",
    "passphrase",
    "passwd",
    "password",
    "pw",
    "pwd",
    "secret",
    "token",
    "access",
    "apikey",
    "credential",
    "credentials",
    "sample",
    "sesame",
    "some",
    "spam",
    "test",
    "testing",
    "the",
    "user",
    "username",
    "value",
    "world",
    "wrong",
    "xxx",
];

/// Whether a value is one that tests and documentation use, or is itself the name of a secret.
pub fn is_example(value: &[u8]) -> bool {
    if looks_random(value) {
        return contains(value, "12345678") || contains(value, "abcdefg");
    }
    b"1234567890".starts_with(value)
        || value.iter().all(|byte| *byte == value[0])
        || is_any_of(value, &["abc123", "abcdef", "xyz789"])
        || words(value).any(|word| {
            is_any_of(word, EXAMPLE_WORDS)
                || ["test", "mypass", "mykey", "mysecret", "mytoken"]
                    .iter()
                    .any(|start| starts_with_ignore_case(word, start))
        })
}

/// Whether a value is a name in code such as `Ed25519PrivateKey` or `newPassword`.
pub fn names_a_secret(value: &[u8]) -> bool {
    ["Key", "Token", "Password", "Secret"]
        .iter()
        .any(|end| value.len() > end.len() && value.ends_with(end.as_bytes()))
}

/// The words of `snake_case`, `camelCase` or prose.
pub fn words(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut end = 0;
    std::iter::from_fn(move || {
        let start = skip(text, end, |byte| !byte.is_ascii_alphabetic());
        end = skip(text, start, |byte| byte.is_ascii_uppercase());
        if end <= start + 1 {
            end = skip(text, end, |byte| byte.is_ascii_lowercase());
        } else if text.get(end).is_some_and(u8::is_ascii_lowercase) {
            end -= 1;
        }
        (start < end).then(|| &text[start..end])
    })
}

/// Whether most of a text is in words that can be spoken. Its start is enough to tell.
pub fn is_wordy(text: &[u8]) -> bool {
    let text = &text[..text.len().min(128)];
    let is_vowel = |byte: &u8| matches!(byte | 0x20, b'a' | b'e' | b'i' | b'o' | b'u' | b'y');
    let (mut spoken, mut count) = (0, 0);
    for word in words(text) {
        let vowels = word.iter().filter(|byte| is_vowel(byte)).count();
        count += 1;
        if word.len() >= 3
            && vowels * 5 >= word.len()
            && word.split(is_vowel).all(|consonants| consonants.len() <= 4)
        {
            spoken += word.len();
        }
    }
    let characters = text.iter().filter(|byte| byte.is_ascii_alphanumeric()).count();
    spoken * 3 >= characters * 2 && spoken >= count * 3 && spoken > 0
}

/// Whether a value looks as if a machine drew it.
pub fn looks_random(value: &[u8]) -> bool {
    let sample = &value[..value.len().min(128)];
    if sample.len() < 16 || sample.iter().any(|byte| is_space(*byte) || !byte.is_ascii() || *byte == b'\\') {
        return false;
    }
    let (mut digits, mut small, mut capitals, mut hex_letters, mut seen) = (0, 0, 0, 0, 0_u128);
    for byte in sample {
        digits += usize::from(byte.is_ascii_digit());
        small += usize::from(byte.is_ascii_lowercase());
        capitals += usize::from(byte.is_ascii_uppercase());
        hex_letters += usize::from(matches!(byte | 0x20, b'a'..=b'f'));
        seen |= 1 << byte;
    }
    let (letters, others) = (small + capitals, sample.len() - digits - small - capitals);
    let is_mixed = (digits > 0 && letters > 0)
        || (small.min(capitals) * 5 >= sample.len() && others * 8 <= sample.len());
    is_mixed
        && seen.count_ones() >= 8
        && others * 5 <= sample.len()
        && (hex_letters == letters || !is_wordy(sample))
}

/// A path, an address or an ARN says where a secret is kept.
pub fn is_location(value: &[u8]) -> bool {
    let is_path =
        matches!(value, [b'/', ..] | [b'.' | b'~', b'/', ..] | [b'.', b'.', b'/', ..] | [_, b':', b'\\', ..]);
    let extension = value.rsplit(|byte| *byte == b'.').next().filter(|last| last.len() < value.len());
    (is_path && (is_wordy(value) || !looks_random(value)))
        || value.starts_with(b"arn:")
        || (value.iter().filter(|byte| **byte == b'/').count() >= 2 && is_wordy(value))
        || contains(&value[..value.len().min(20)], "://")
        || extension.is_some_and(|last| {
            is_any_of(
                last,
                &["pem", "key", "json", "txt", "crt", "p12", "yml", "yaml", "js", "rs", "py", "html"],
            )
        })
}

/// Whether a value could be a name in code, such as `new_value`, `self.pw` or `Optional`.
pub fn is_identifier(value: &[u8]) -> bool {
    !value.first().is_some_and(u8::is_ascii_digit)
        && value.iter().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.'))
}

/// Whether a value without quotes is an expression or a type, such as `get_password()`, `args[0]` or `&str`.
pub fn is_expression(value: &[u8]) -> bool {
    let start = skip(value, 0, |byte| {
        matches!(byte, b'&' | b'*' | b'!' | b'-' | b'@' | b':' | b'?' | b'$' | b'<' | b'+')
    });
    let end = skip(value, start, |byte| byte.is_ascii_alphanumeric() || byte == b'_');
    let name = &value[start..end];
    let is_name = !name.iter().any(u8::is_ascii_digit) || name.contains(&b'_') || is_primitive(name);
    match &value[end..] {
        [] => start > 0 && is_name,
        [b'(' | b'[' | b'{' | b'<' | b'|' | b'\\' | b'/', ..] if name.is_empty() => true,
        [b'(' | b'[' | b'{' | b'<' | b'|', ..]
        | [b':', b':', ..]
        | [b'-', b'>', ..]
        | [b'?' | b'!', b'.' | b'(' | b'[', ..] => {
            is_name || is_wordy(name) || matches!(value.last(), Some(b'(' | b')')) || value[end] == b':'
        }
        [b',', ..] => is_name && value.iter().any(|byte| matches!(byte, b'(' | b'.')),
        [b'.', next, ..] => {
            (is_name || is_identifier(value) && is_wordy(value))
                && (next.is_ascii_alphabetic() || *next == b'_')
                || value.contains(&b'(')
        }
        _ => false,
    }
}

/// Words that follow a name in declarations, schemas and prose.
const TYPES_AND_PROSE: &[&str] = &[
    "str",
    "int",
    "any",
    "buffer",
    "callable",
    "incomplete",
    "final",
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

/// Whether a value is a type, or another word that declares something about its name.
pub fn is_type(value: &[u8]) -> bool {
    is_identifier(value)
        && (is_primitive(value)
            || value.contains(&b'.') && is_wordy(value)
            || words(value)
                .last()
                .is_some_and(|word| is_any_of(word, TYPES_AND_PROSE) && value.ends_with(word)))
}

/// A type such as `u8` or `int64`.
pub fn is_primitive(word: &[u8]) -> bool {
    let letters = skip(word, 0, |byte| byte.is_ascii_alphabetic());
    is_any_of(&word[..letters], &["u", "i", "f", "int", "uint", "float", "base", "utf", "sha", "bytes"])
        && word[letters..].iter().all(u8::is_ascii_digit)
}
