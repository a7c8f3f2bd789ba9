//! What a name says about its value.

use super::bytes::{contains, is_any_of};

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// Even a plain word is a secret under this name.
    Password,
    /// `client_secret` or `api_key`.
    Secret,
    /// `token` or `STRIPE_KEY`. Parsers and maps use such names too, so the value must look the part.
    Ambiguous,
    Authorization,
    Cookie,
}

/// A word before `key` or `token` that leaves no doubt.
const SECRET_QUALIFIERS: &[&str] = &[
    "access",
    "account",
    "admin",
    "api",
    "app",
    "auth",
    "bearer",
    "bot",
    "client",
    "consumer",
    "deploy",
    "encryption",
    "hmac",
    "jwt",
    "license",
    "master",
    "oauth",
    "personal",
    "preshared",
    "private",
    "refresh",
    "role",
    "secret",
    "security",
    "session",
    "shared",
    "signing",
    "subscription",
];

/// A word before `key` or `token` that makes it an identifier, a cursor or part of a language.
const PLAIN_QUALIFIERS: &[&str] = &[
    "action",
    "after",
    "blob",
    "bos",
    "param",
    "prop",
    "update",
    "cache",
    "cancel",
    "cancellation",
    "change",
    "cls",
    "config",
    "continuation",
    "continue",
    "cursor",
    "data",
    "dedup",
    "design",
    "end",
    "eof",
    "eos",
    "foreign",
    "forward",
    "backward",
    "gpg",
    "group",
    "hash",
    "host",
    "hot",
    "idempotency",
    "index",
    "issue",
    "label",
    "last",
    "lock",
    "lookup",
    "map",
    "mask",
    "message",
    "meta",
    "next",
    "object",
    "pad",
    "page",
    "pagination",
    "paging",
    "parent",
    "partition",
    "prev",
    "previous",
    "primary",
    "project",
    "property",
    "pub",
    "public",
    "publishable",
    "range",
    "registry",
    "request",
    "resume",
    "routing",
    "row",
    "s3",
    "sep",
    "shard",
    "site",
    "sort",
    "start",
    "stop",
    "storage",
    "sync",
    "tag",
    "translation",
    "unique",
    "unk",
];

/// A first word that makes a switch or an action of the name.
const VERBS: &[&str] = &[
    "allow", "ask", "change", "check", "confirm", "disable", "enable", "enter", "forgot", "get", "has",
    "hide", "invalid", "is", "max", "min", "missing", "no", "num", "on", "require", "reset", "show", "skip",
    "use", "with",
];

/// A word before `pass` that makes it a pass over something, or a verdict.
const PASSES: &[&str] = &[
    "by", "debug", "first", "second", "last", "next", "one", "two", "single", "multi", "render", "proxy",
    "fastcgi", "uwsgi", "low", "high", "band", "should", "must", "tests", "compute", "grpc",
];

/// A last word that says only in which form or for which stage the secret is.
const SUFFIXES: &[&str] = &[
    "base",
    "b64",
    "base64",
    "hex",
    "value",
    "string",
    "plain",
    "old",
    "new",
    "prod",
    "production",
    "dev",
    "staging",
    "live",
    "test",
];

pub fn classify(name: &[u8]) -> Option<Kind> {
    let (mut stem, mut last) = split_last_word(name);
    if is_any_of(last, SUFFIXES) || (last.eq_ignore_ascii_case(b"data") && contains(stem, "-key-")) {
        (stem, last) = split_last_word(stem);
    }
    let ends_with = |end: &str| {
        last.len() >= end.len() && last[last.len() - end.len()..].eq_ignore_ascii_case(end.as_bytes())
    };
    let qualifier = || split_last_word(stem).1;
    let kind = match last.last()?.to_ascii_lowercase() {
        b'd' if ends_with("password") || ends_with("passwd") => Kind::Password,
        b'd' | b'w' if is_any_of(last, &["pwd", "pw"]) => {
            if qualifier().is_empty() || is_any_of(qualifier(), &["old", "init", "current"]) {
                return None;
            }
            Kind::Password
        }
        b'e' if ends_with("passphrase") || ends_with("passcode") => Kind::Password,
        b'e' if is_any_of(last, &["cookie"]) && is_any_of(qualifier(), &["", "set", "http"]) => Kind::Cookie,
        b'k' if is_any_of(last, &["psk"]) => Kind::Secret,
        b's' if is_any_of(last, &["requirepass", "sshpass", "dbpass", "storepass", "keypass"]) => {
            Kind::Password
        }
        b's' if is_any_of(last, &["pass"]) && qualifier().is_empty() => Kind::Ambiguous,
        b's' if is_any_of(last, &["pass"]) && !is_any_of(qualifier(), PASSES) => Kind::Password,
        b's' | b'l' if ends_with("credentials") || ends_with("credential") => Kind::Ambiguous,
        b't' if ends_with("secret") => Kind::Secret,
        b't' if is_any_of(last, &["pat", "salt"]) && !qualifier().is_empty() => Kind::Ambiguous,
        b'h' if is_any_of(last, &["masterauth"]) => Kind::Password,
        b'h' if is_any_of(last, &["auth"]) => Kind::Ambiguous,
        b'n' if is_any_of(last, &["authorization"]) => Kind::Authorization,
        b'n' if ends_with("token") => match &last[..last.len() - "token".len()] {
            [] => qualified(qualifier())?,
            joined => qualified(joined)?,
        },
        b'y' if ends_with("key") => match &last[..last.len() - "key".len()] {
            [] if qualifier().is_empty() => return None,
            [] => qualified(qualifier())?,
            joined => qualified(joined).filter(|kind| *kind == Kind::Secret)?,
        },
        _ => return None,
    };
    (stem.is_empty() || !is_any_of(first_word(stem), VERBS)).then_some(kind)
}

/// The kind of a key or token that comes after this word.
pub fn qualified(qualifier: &[u8]) -> Option<Kind> {
    if qualifier.is_empty() {
        Some(Kind::Ambiguous)
    } else if is_any_of(qualifier, SECRET_QUALIFIERS) {
        Some(Kind::Secret)
    } else {
        (!is_any_of(qualifier, PLAIN_QUALIFIERS)).then_some(Kind::Ambiguous)
    }
}

/// Splits `db_password2`, `dbPassword` or `DBPassword` before its last word, which loses its digits.
fn split_last_word(name: &[u8]) -> (&[u8], &[u8]) {
    let whole = name.iter().rposition(u8::is_ascii_alphanumeric).map_or(0, |last| last + 1);
    let end = name.iter().rposition(u8::is_ascii_alphabetic).map_or(0, |last| last + 1);
    let mut start = end;
    while start > 0 && name[start - 1].is_ascii_lowercase() {
        start -= 1;
    }
    let has_small_letters = start < end;
    while start > 0 && name[start - 1].is_ascii_uppercase() {
        start -= 1;
        if has_small_letters {
            break;
        }
    }
    let keeps_digits = whole > end && is_any_of(&name[start..whole], &["b64", "base64", "s3"]);
    (&name[..start], &name[start..if keeps_digits { whole } else { end }])
}

fn first_word(name: &[u8]) -> &[u8] {
    let name = &name[name.iter().position(u8::is_ascii_alphabetic).unwrap_or(name.len())..];
    let is_capitals = name.get(1).is_some_and(u8::is_ascii_uppercase);
    let is_in_word =
        |byte: &&u8| if is_capitals { byte.is_ascii_uppercase() } else { byte.is_ascii_lowercase() };
    &name[..name.len().min(1 + name.iter().skip(1).take_while(is_in_word).count())]
}
