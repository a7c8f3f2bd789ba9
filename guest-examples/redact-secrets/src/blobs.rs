//! Keeps placeholders out of base64, where a short secret turns up by chance and a placeholder would break an image.

use crate::spans::Span;

/// How PNG, JPEG, GIF, WebP and WAV, PDF, TIFF, Ogg, FLAC and MP3 files start, in base64.
const MEDIA: [&str; 10] =
    ["iVBORw0KGg", "/9j/", "R0lGOD", "UklGR", "JVBERi0", "SUkqA", "TU0AK", "T2dnUw", "ZkxhQ", "SUQz"];

const SHORTEST_MEDIA: usize = 32;
const SHORTEST_BLOB: usize = 256;

/// Drops the spans that lie in a blob by chance. `spans` are in the order of their starts.
pub fn spare(text: &str, spans: &mut Vec<Span>) {
    let is_base64 = |byte: &&u8| matches!(byte, b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'+' | b'/');
    let (bytes, mut end, mut is_media, mut is_blob) = (text.as_bytes(), 0, false, false);
    spans.retain(|span| {
        let position = span.bytes.start;
        if position >= end {
            let start = position - bytes[end..position].iter().rev().take_while(is_base64).count();
            end = position + bytes[position..].iter().take_while(is_base64).count();
            let run = &text[start..end];
            end += bytes[end..].iter().take(2).take_while(|byte| **byte == b'=').count();
            // A secret that is itself such a run, as a long key is, does not lie within a blob.
            let around = run.len().saturating_sub(span.bytes.len());
            is_media = around >= SHORTEST_MEDIA && MEDIA.iter().any(|magic| run.starts_with(magic));
            is_blob = around >= SHORTEST_BLOB && !run.bytes().all(|byte| byte.is_ascii_hexdigit());
        }
        // Other base64 may be an encoded secrets file. A match of this length is no accident there.
        let is_encoded = span.known.is_some_and(|secret| secret.form == "base64");
        let is_chance = span.bytes.len() < if is_encoded { 7 } else { 12 };
        span.bytes.end > end || !(is_media || (is_blob && is_chance))
    });
}
