//! Finds where a script or an MCP server failed, in what it printed. The rest of that may be the echoed input, which
//! differs from run to run.

use std::sync::LazyLock;

use regex_automata::{meta::Regex, util::syntax};

use crate::author::cases::process_answer::exception_name;

/// The parts of a path that mark code as not the author's.
const LIBRARIES: [&str; 5] = ["/lib/python", "site-packages/", "<frozen ", "node:", "node_modules/"];

/// The frame in which a stack overflows is arbitrary.
const OVERFLOWS: [&str; 2] = ["RecursionError", "Maximum call stack size exceeded"];

/// How languages name a place, as a path and a line, and whether the innermost frame is the last.
static FRAMES: LazyLock<Vec<(Regex, bool)>> = LazyLock::new(|| {
    let patterns = [
        // Python. An MCP server's last words are on one line, with the frame in brackets.
        (r#"(?:^ +(?:\| +)?|\()File "([^"\n]+)", line (\d+)"#, true),
        // Node, Deno and Bun.
        (r"(?:^ +|\()at (?:[^(\n]*\()?([^()\n]+):(\d+:\d+)", false),
        // Bash and dash.
        (r"(?:^|: )([^\s:]+): (?:line )?(\d+): ", true),
        // Rust, Ruby, Perl, and the heading with which Node shows a thrown string.
        (r"(?:^|at )(\S+\.(?:rs|rb|pl|[cm]?[jt]s))(?::| line )(\d+)", false),
    ];
    let config = syntax::Config::new().multi_line(true).unicode(false).utf8(false);
    let compile = |(pattern, is_last)| Some((Regex::builder().syntax(config).build(pattern).ok()?, is_last));
    patterns.into_iter().filter_map(compile).collect()
});

/// Returns a text that is the same for two crashes at one place.
pub fn of(detail: &str) -> String {
    if let Some(overflow) = OVERFLOWS.iter().find(|overflow| detail.contains(*overflow)) {
        return (*overflow).to_owned();
    }
    if let Some(frame) = FRAMES.iter().find_map(|(pattern, is_last)| own_frame(detail, pattern, *is_last)) {
        return frame;
    }
    let ending = detail.split([':', ';', '\n']).next().unwrap_or_default();
    let is_ours = ending.starts_with("it ") || ending.starts_with("the server ended");
    format!("{} {}", if is_ours { ending } else { "" }, exception_name(detail).unwrap_or_default())
}

/// Returns the innermost frame in the author's code, or else the innermost of all.
fn own_frame(detail: &str, pattern: &Regex, innermost_is_last: bool) -> Option<String> {
    let frames = pattern.captures_iter(detail).filter_map(|captures| {
        Some((detail.get(captures.get_group(1)?.range())?, detail.get(captures.get_group(2)?.range())?))
    });
    let mut frames = Vec::from_iter(frames);
    if innermost_is_last {
        frames.reverse();
    }
    let is_own = |(path, _): &&(&str, &str)| !LIBRARIES.iter().any(|library| path.contains(library));
    let is_not_builtin = |(path, _): &&(&str, &str)| !path.contains("node:");
    let (path, line) = frames.iter().find(is_own).or(frames.iter().find(is_not_builtin)).or(frames.first())?;
    Some(format!("{}:{line}", path.rsplit('/').next().unwrap_or(path)))
}

/// Returns the rule that an invalid answer broke, without the value that broke it.
pub fn broken_rule(summary: &str) -> &str {
    let rule = summary.split(':').next().unwrap_or_default();
    let rule = rule.split(" is `").next().unwrap_or_default();
    if rule.starts_with("unknown ") { "unknown" } else { rule }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_place_is_the_authors_innermost_frame() {
        let python = "it exited with status 1: ValueError: No closing quotation\nTraceback (most recent call last):\n  \
            File \"/p/guard.py\", line 9, in <module>\n    main()\n  File \"/p/guard.py\", line 4, in main\n    \
            shlex.split(command)\n  File \"/usr/lib/python3.13/shlex.py\", line 191, in read_token\nValueError: No";
        let node = "it exited with status 1: TypeError: Invalid URL\nnode:internal/url:806\n\nTypeError: Invalid URL\n    \
            at new URL (node:internal/url:806:29)\n    at check (file:///p/guard.mjs:7:15)\n    at /p/guard.mjs:20:1";
        for (detail, place) in [
            (python, "guard.py:4"),
            (node, "guard.mjs:7:15"),
            ("it exited with status 1: /p/guard.sh: line 12: $2: unbound variable", "guard.sh:12"),
            ("it exited with status 127: /p/guard.sh: 3: qq: not found", "guard.sh:3"),
            (
                "the server ended with exit status 1; it said: KeyError: 'K' (File \"a.py\", line 2, in f)",
                "a.py:2",
            ),
            (
                "the server ended with exit status 1; it said: TypeError: no (at main (/h/a.js:2:9))",
                "a.js:2:9",
            ),
            ("it exited with status 101: no\nthread 'main' panicked at src/main.rs:2:5:", "main.rs:2"),
        ] {
            assert_eq!(of(detail), place);
        }
    }

    #[test]
    fn a_crash_without_a_place_is_not_told_apart_by_the_input_that_it_echoes() {
        assert_eq!(
            of("it exited with status 1: cannot judge ls"),
            of("it exited with status 1: cannot judge pwd")
        );
        assert_eq!(of("KeyError: 'a'"), of("KeyError: 'b'"));
        assert_ne!(of("KeyError: 'a'"), of("IndexError: 'a'"));
        assert_ne!(of("it exited with status 1"), of("it was killed by signal 11"));
        assert_eq!(broken_rule("its `decision` is `a`, which is no decision"), "its `decision`");
    }
}
