//! Writes and recognises placeholders. `[redacted:NAME]` is this hook's, and `[secret:NAME]` is the host's.

/// A name as a placeholder holds it, so that [`find`] knows it again.
pub fn name(name: &str) -> String {
    name.chars().take(100).map(|c| if is_in_name(c) { c } else { '_' }).collect()
}

/// The first placeholder in a text. A `sed` script has backslashes before its brackets, and a URL encodes them.
pub fn find(text: &str) -> Option<String> {
    ["redacted", "secret"].into_iter().find_map(|word| {
        text.match_indices(word).find_map(|(start, _)| {
            let (before, rest) = (&text[..start], &text[start + word.len()..]);
            if !["[", "%5B", "%5b"].iter().any(|bracket| before.ends_with(bracket)) {
                return None;
            }
            let rest = [":", "%3A", "%3a"].iter().find_map(|colon| rest.strip_prefix(colon))?;
            let (name, after) = rest.split_at(rest.find(|c| !is_in_name(c))?);
            let after = after.trim_start_matches('\\');
            let is_closed = ["]", "%5D", "%5d"].iter().any(|bracket| after.starts_with(bracket));
            (is_closed && !name.is_empty()).then(|| format!("[{word}:{}]", self::name(name)))
        })
    })
}

fn is_in_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || "_-./".contains(c)
}
