//! Secrets that can be told by their look: tokens with a vendor's prefix, and private keys.

use crate::Span;

/// Which characters may follow a prefix.
type Class = fn(&u8) -> bool;

const ALNUM: Class = u8::is_ascii_alphanumeric;
const UPPER: Class = |byte| byte.is_ascii_uppercase() || byte.is_ascii_digit();
const URL_SAFE: Class = |byte| *byte != b'.';

/// A name, its prefixes, and how many characters of which class follow at least.
const TOKENS: [(&str, &[&str], usize, Class); 13] = [
    ("github-token", &["ghp_", "gho_", "ghu_", "ghs_", "ghr_"], 30, ALNUM),
    ("github-token", &["github_pat_"], 22, ALNUM),
    ("gitlab-token", &["glpat-"], 20, URL_SAFE),
    ("anthropic-key", &["sk-ant-"], 24, URL_SAFE),
    ("openai-key", &["sk-proj-", "sk-svcacct-", "sk-admin-"], 24, URL_SAFE),
    ("api-key", &["sk-"], 32, ALNUM),
    ("stripe-key", &["sk_live_", "rk_live_", "sk_test_", "rk_test_"], 20, ALNUM),
    ("aws-key-id", &["AKIA", "ASIA"], 16, UPPER),
    ("google-key", &["AIza"], 35, URL_SAFE),
    ("slack-token", &["xoxb-", "xoxp-", "xoxa-", "xoxr-", "xoxs-", "xapp-"], 20, URL_SAFE),
    ("package-token", &["npm_", "hf_"], 34, ALNUM),
    ("package-token", &["pypi-AgE"], 40, URL_SAFE),
    ("private-key", &["nsec1", "AGE-SECRET-KEY-1"], 58, ALNUM),
];

/// For each first byte of a prefix, a bit for each second byte. Trying every prefix at every
/// place would burn more fuel than a large result brings.
static OPENINGS: [u64; 256] = {
    let (mut openings, mut kind) = ([0; 256], 0);
    while kind < TOKENS.len() {
        let mut prefixes = TOKENS[kind].1;
        while let [prefix, rest @ ..] = prefixes {
            openings[prefix.as_bytes()[0] as usize] |= 1 << (prefix.as_bytes()[1] % 64);
            prefixes = rest;
        }
        kind += 1;
    }
    openings
};

/// No token is shorter, so most words are passed over at once.
pub const SHORTEST: usize = 20;

pub fn find(text: &str) -> Vec<Span<'static>> {
    let (bytes, mut spans, mut start) = (text.as_bytes(), Vec::new(), 0);
    if bytes.len() < SHORTEST {
        return spans;
    }
    for word in
        bytes.split(|byte| !matches!(byte, b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_' | b'-' | b'.'))
    {
        if word.len() >= SHORTEST {
            // A full stop after a token belongs to the sentence.
            let end = start + word.iter().rposition(|byte| *byte != b'.').map_or(0, |last| last + 1);
            for (at, pair) in (start..end).zip(word.windows(2)) {
                if OPENINGS[usize::from(pair[0])] & (1 << (pair[1] % 64)) != 0
                    && is_boundary(&bytes[..at])
                    && let Some(name) = token(&bytes[at..end])
                {
                    spans.push((at..end, name));
                    break;
                }
            }
            spans.extend(jwt(&text[start..end]).map(|at| (start + at..end, "jwt")));
        }
        start += word.len() + 1;
    }
    spans.extend(private_keys(text));
    spans
}

/// A token does not begin inside a word, unless that is an escape: `\n`, `%3D` or a colour.
fn is_boundary(before: &[u8]) -> bool {
    match before {
        [] | [.., b'\\', _] | [.., b'%', _, _] | [.., b'[', _] => true,
        [.., b'[' | b';', _, b'm'] | [.., b'[' | b';', _, _, b'm'] => true,
        [.., last] => !last.is_ascii_alphanumeric(),
    }
}

fn token(word: &[u8]) -> Option<&'static str> {
    let fits = |prefix: &str, length: usize, class: Class| {
        let prefix = prefix.as_bytes();
        word.first() == prefix.first()
            && word
                .strip_prefix(prefix)
                .and_then(|rest| rest.get(..length))
                .is_some_and(|body| body.iter().all(class))
    };
    let found = TOKENS
        .iter()
        .find(|(_, prefixes, length, class)| prefixes.iter().any(|prefix| fits(prefix, *length, *class)));
    found.map(|(name, ..)| *name)
}

/// Where a signed JSON Web Token begins: its first two parts are JSON objects, in base64.
fn jwt(word: &str) -> Option<usize> {
    // Setting a search up costs more than this look.
    if !word.contains('J') {
        return None;
    }
    let (header, rest) = word.split_once(".eyJ")?;
    header.find("eyJ").filter(|_| rest.contains('.'))
}

/// PEM blocks. One that is cut short reaches to the end of the text.
fn private_keys(text: &str) -> Vec<Span<'static>> {
    const DASHES: &str = "-----";
    let past = |from: usize, mark: &str| text[from..].find(mark).map(|at| from + at + mark.len());
    let (mut spans, mut done) = (Vec::new(), 0);
    while let Some((label, body)) =
        past(done, "-----BEGIN ").and_then(|label| Some((label, past(label, DASHES)?)))
    {
        done = body - DASHES.len();
        // Code that only names the header has no key after it.
        let next = &text.as_bytes()[body..text.len().min(body + 300)];
        let mut runs = next.split(|byte| !(byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/')));
        if text[label..body].contains("PRIVATE KEY") && runs.any(|run| run.len() >= 40) {
            done = past(body, "-----END ").and_then(|label| past(label, DASHES)).unwrap_or(text.len());
            spans.push((label - "-----BEGIN ".len()..done, "private-key"));
        }
    }
    spans
}
