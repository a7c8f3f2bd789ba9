//! Tells ordinary words and settings from text that looks random.

use std::ops::Range;

/// The words in a name that mark its value as a setting.
const SETTINGS: &str = "host hosts hostname server domain addr address port user username login name title db \
    database schema table env environment stage level mode debug region zone url uri endpoint origin origins path \
    dir directory file folder bucket queue topic email from to lang locale tz timezone driver dialect provider \
    model version format type timeout size limit project namespace branch image prefix options";

/// Returns the runs of letters and digits in a text.
fn pieces(text: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let mut start = 0;
    let runs = text.split(|byte| byte.is_ascii() && !byte.is_ascii_alphanumeric()).map(move |piece| {
        start += piece.len() + 1;
        start - piece.len() - 1..start - 1
    });
    runs.filter(|run| !run.is_empty())
}

fn is_pronounceable(word: &[u8]) -> bool {
    let mut consonants = word.split(|letter| b"aeiouyAEIOUY".contains(letter));
    word.len() <= 5 || word.len() <= 15 && consonants.all(|run| run.len() < 5)
}

/// Checks for a short number, or for words such as `localhost`, `MyApp` and `utf8`.
fn is_plain_piece(piece: &[u8]) -> bool {
    let digits = piece.iter().rev().take_while(|byte| byte.is_ascii_digit()).count();
    let letters = &piece[..piece.len() - digits];
    if piece.len() <= 3 || letters.is_empty() {
        return piece.len() <= 6;
    }
    if digits > 2 || !letters.iter().all(u8::is_ascii_alphabetic) {
        return false;
    }
    if letters.iter().all(u8::is_ascii_uppercase) {
        return is_pronounceable(letters);
    }
    let mut humps = letters.chunk_by(|_, next| !next.is_ascii_uppercase()).enumerate();
    humps.all(|(index, hump)| hump.len() >= if index == 0 { 2 } else { 3 } && is_pronounceable(hump))
}

/// Checks whether a text consists of words and short numbers.
pub fn is_plain(text: &[u8]) -> bool {
    pieces(text).all(|piece| is_plain_piece(&text[piece]))
}

/// Returns for each byte whether it belongs to a piece that is not plain.
pub fn random_bytes(text: &[u8]) -> Vec<bool> {
    let mut is_random = vec![false; text.len()];
    for piece in pieces(text).filter(|piece| !is_plain_piece(&text[piece.clone()])) {
        is_random[piece].fill(true);
    }
    is_random
}

/// Checks whether a secret is one word or one short number, which ordinary text may hold by chance.
pub fn is_word(value: &str) -> bool {
    let bytes = value.as_bytes();
    (bytes.iter().all(u8::is_ascii_alphabetic) || bytes.iter().all(u8::is_ascii_digit)) && is_plain(bytes)
}

/// Checks whether the value of a name that does not say "secret" is a setting, like `DB_HOST=localhost`. A person
/// listed its file as secret, so any doubt makes it a secret.
pub fn is_setting(name: &str, value: &str) -> bool {
    let (name, lower) = (name.to_ascii_lowercase(), value.to_ascii_lowercase());
    let names_setting = SETTINGS.split(' ').any(|word| {
        name.ends_with(word) && word.len() > 3 || pieces(name.as_bytes()).any(|piece| &name[piece] == word)
    });
    if names_setting && value.bytes().all(|byte| byte.is_ascii_digit()) {
        return true;
    }
    let is_place = value.starts_with(['/', '~', '.']) || value.contains('.') || value.contains(":/");
    let sounds_secret = lower.contains("secret") || lower.contains("pass");
    is_plain(value.as_bytes()) && (names_setting || is_place || is_word(value) && !sounds_secret)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hosts_users_and_paths_are_settings_and_anything_doubtful_is_not() {
        for (name, value) in [
            ("DB_HOST", "localhost"),
            ("DB_USER", "postgres"),
            ("PGDATABASE", "shop_development"),
            ("AWS_REGION", "eu-central-1"),
            ("BACKEND", "https://api.example.com:8443/v1"),
            ("RUST_BACKTRACE", "disabled"),
            ("MAX_SIZE", "104857600"),
        ] {
            assert!(is_setting(name, value), "{name}={value}");
        }
        for (name, value) in [
            ("DB_HOST", "q8Zr4Kx0pW2m"),
            ("A", "first-value"),
            ("A", "xkqjzhwpvb"),
            ("A", "topsecret"),
            ("A", "104857600"),
            ("HOOK_URL", "https://chat.example.com/hooks/Zq81mXv0Ka"),
        ] {
            assert!(!is_setting(name, value), "{name}={value}");
        }
    }
}
