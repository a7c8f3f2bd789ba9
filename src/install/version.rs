//! Orders the versions of a hook, which a manifest gives as free text.

use std::cmp::Ordering;

use semver::Prerelease;

/// Compares two versions as Semantic Versioning does, but with any number of parts, as in `1.2` or
/// `v2026.01.05`. Returns `None` if they differ and one of them has another form.
pub fn compare(a: &str, b: &str) -> Option<Ordering> {
    if a == b { Some(Ordering::Equal) } else { Some(parse(a)?.cmp(&parse(b)?)) }
}

fn parse(text: &str) -> Option<(Vec<u64>, Prerelease)> {
    let text = text.trim().trim_start_matches(['v', 'V']).split('+').next()?;
    let (core, prerelease) = text.split_once('-').unwrap_or((text, ""));
    let mut numbers = core.split('.').map(|part| part.parse().ok()).collect::<Option<Vec<u64>>>()?;
    while numbers.pop_if(|last| *last == 0).is_some() {}
    Some((numbers, Prerelease::new(prerelease).ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_are_ordered_by_their_numbers_and_then_by_their_prerelease() {
        let rising = ["0.9", "1.0.0-rc.2", "1.0.0-rc.10", "1.0", "v1.9.0", "1.10", "1.10.0.1", "2026.01.05"];
        for pair in rising.windows(2) {
            assert_eq!(compare(pair[0], pair[1]), Some(Ordering::Less), "{pair:?}");
        }
        assert_eq!(compare("1.0.0+a", "1+b"), Some(Ordering::Equal));
    }

    #[test]
    fn words_have_no_order() {
        assert_eq!([compare("nightly", "1.0"), compare("", "1.0")], [None, None]);
    }
}
