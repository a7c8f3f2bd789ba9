//! Keeps the end of a server's standard error, and picks out the lines that say why the server ended.

use std::sync::{Arc, Mutex};

use tokio::{io::AsyncReadExt, process::ChildStderr};

use crate::types::{mutex::locked, text};

const KEPT: usize = 64 * 1024;
const SUMMARY_LINES: usize = 3;
const MESSAGE_LIMIT: usize = 600;
const PLACE_LIMIT: usize = 200;

/// How the lines start that interpreters print around an error, whatever the error is.
const BOILERPLATE: [&str; 7] = [
    "Node.js v",
    "(Use `node",
    "Require stack:",
    "Traceback (most recent call last)",
    "During handling of the above",
    "note: run with `RUST_BACKTRACE",
    "stack backtrace:",
];

/// Keeps the last bytes of the stream. They may contain anything, so they are never forwarded as they are.
pub async fn keep_tail(stream: Option<ChildStderr>, tail: Arc<Mutex<Vec<u8>>>) {
    let Some(mut stream) = stream else { return };
    let mut buffer = vec![0; 32 * 1024];
    while let Ok(length @ 1..) = stream.read(&mut buffer).await {
        let mut tail = locked(&tail);
        tail.extend(&buffer[..length]);
        let excess = tail.len().saturating_sub(KEPT);
        tail.drain(..excess);
    }
}

/// Returns one safe line with the last error in `output` and where it was raised, or else with its last lines.
pub fn summary(output: &str) -> Option<String> {
    // Python draws a margin beside the errors of an exception group.
    let lines: Vec<&str> =
        output.lines().map(|line| line.trim_start().strip_prefix("| ").unwrap_or(line)).collect();
    let (message, place) = match lines.iter().rposition(|line| is_headline(line)) {
        Some(at) => (messages(&lines[at..]).take(SUMMARY_LINES).collect(), place(&lines, at)),
        None => {
            let mut all: Vec<&str> = messages(&lines).collect();
            if all.is_empty() {
                all.extend(lines.iter().filter(|line| !line.trim().is_empty()));
            }
            (all.split_off(all.len().saturating_sub(SUMMARY_LINES)), None)
        }
    };
    let message = text::one_line(&text::clip(&message.join(" | "), MESSAGE_LIMIT));
    match place {
        Some(place) => Some(format!("{message} ({})", text::one_line(&text::clip(place, PLACE_LIMIT)))),
        None => (!message.is_empty()).then_some(message),
    }
}

/// Leaves out stack frames, which are indented, and lines that are only punctuation or boilerplate.
fn messages<'a>(lines: &[&'a str]) -> impl Iterator<Item = &'a str> {
    lines.iter().copied().filter(|line| {
        !line.starts_with(char::is_whitespace)
            && line.contains(char::is_alphanumeric)
            && !BOILERPLATE.iter().any(|start| line.starts_with(start))
    })
}

/// Checks whether a line starts an error, as in `KeyError: 'a'`, `Error [ERR_X]: …` or `panic: …`.
fn is_headline(line: &str) -> bool {
    let word = line.split([':', ' ']).next().unwrap_or_default().to_ascii_lowercase();
    word.ends_with("error")
        || word.ends_with("exception")
        || ["fatal", "panic"].contains(&word.as_str())
        || word == "thread" && line.contains(" panicked at ")
}

/// Returns the innermost frame of the error at `headline`. Python prints that above it, and Node.js below.
fn place<'a>(lines: &[&'a str], headline: usize) -> Option<&'a str> {
    let above = lines[..headline].iter().rev().take_while(|line| line.starts_with(' '));
    let python = above.map(|line| line.trim()).find(|line| line.starts_with("File \""));
    let mut below = lines[headline..].iter().map(|line| line.trim());
    python.or_else(|| below.find(|line| line.starts_with("at ") && !line.contains("node:")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_summary_is_the_error_and_its_place_and_not_the_last_line() {
        let node = "/h/a.js:2\n  throw new TypeError('no key');\n  ^\n\nTypeError: no key\n    at main (/h/a.js:2:9)\n    \
            at Module._compile (node:internal/modules/cjs/loader:1:1) {\n  code: 'X'\n}\n\nNode.js v20.1.0\n";
        let thrown =
            "\n/h/a.js:1\nthrow 'boom'\n^\nboom\n(Use `node --trace-uncaught ...`)\n\nNode.js v20.1.0\n";
        let python = "ready\nTraceback (most recent call last):\n  File \"a.py\", line 9, in <module>\n    main()\n  \
            File \"a.py\", line 2, in main\n    env['K']\n    ~~~^^^^^\nKeyError: 'K'\n";
        let group = "  | ExceptionGroup: unhandled errors (1 sub-exception)\n  +-+---- 1 ----\n    | Traceback (most recent \
            call last):\n    |   File \"a.py\", line 3, in run\n    | ValueError: bad\n    +--------\n";
        let rust = "thread 'main' panicked at src/main.rs:2:5:\nno key\nnote: run with `RUST_BACKTRACE=1`\n";
        for (output, wanted) in [
            (node, "TypeError: no key (at main (/h/a.js:2:9))"),
            (thrown, "/h/a.js:1 | throw 'boom' | boom"),
            (python, "KeyError: 'K' (File \"a.py\", line 2, in main)"),
            (group, "ValueError: bad (File \"a.py\", line 3, in run)"),
            (rust, "thread 'main' panicked at src/main.rs:2:5: | no key"),
            ("a.sh: 2: jq: not found\nbye\n", "a.sh: 2: jq: not found | bye"),
            ("  indented\n", "indented"),
        ] {
            assert_eq!(summary(output).as_deref(), Some(wanted));
        }
        assert_eq!(summary("\n \n"), None);
    }

    #[test]
    fn the_summary_is_short_and_cannot_move_the_cursor() {
        let shown = summary(&format!("Error: \x1b[2J{}", "x".repeat(KEPT))).unwrap();
        assert!(shown.len() < 2 * MESSAGE_LIMIT && shown.starts_with(r"Error: \u{1b}[2Jx"), "{shown}");
    }
}
