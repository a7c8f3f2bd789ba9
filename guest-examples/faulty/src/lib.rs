//! A hook for the fuzzer's tests. Each event has a planted fault, which no ordinary event reaches.

use std::hint::black_box;

use hookcage_sdk::{Decision, Event, Hook, Result, state, workspace};

struct Faulty;

impl Hook for Faulty {
    /// A slice inside a character.
    fn stop(event: &Event) -> Result<Option<String>> {
        Ok((event.output.len() > 80).then(|| format!("You said: {}", &event.output[..80])))
    }

    /// A failed read, unwrapped.
    fn post_compact(_: &Event) -> Result<Option<String>> {
        Ok(workspace::read_text("NOTES.md").expect("the notes can be read"))
    }

    /// A missing field, unwrapped; and a trap behind two keywords.
    fn pre_tool_call(event: &Event) -> Result<Decision> {
        if event.tool == "claude.Bash" {
            black_box(event.arguments["command"].as_str().unwrap());
        }
        for command in event.shell_commands() {
            let mut words = command.split(' ');
            if words.next() == Some("terraform") && words.next() == Some("obliterate") {
                unreachable!("nobody does that");
            }
        }
        Ok(Decision::Allow)
    }

    /// A trap on a large input.
    fn post_tool_call(event: &Event) -> Result<Decision> {
        assert!(event.result.as_str().unwrap_or_default().len() < 200_000, "the result fits the buffer");
        Ok(Decision::Allow)
    }

    /// Recursion as deep as the input.
    fn job_start(event: &Event) -> Result<Decision> {
        fn depth(text: &[u8]) -> usize {
            text.strip_prefix(b"(").map_or(0, |rest| black_box(depth(black_box(rest))) + 1)
        }
        black_box(depth(event.input.as_bytes()));
        Ok(Decision::Allow)
    }

    /// Quadratic time.
    fn job_end(event: &Event) -> Result<Decision> {
        let mut seen = Vec::new();
        for word in event.output.split_whitespace() {
            if !seen.contains(&word) {
                seen.push(word);
            }
        }
        Ok(Decision::advise(format!("{} words", seen.len())))
    }

    /// A trap on what earlier calls left in the state.
    fn session_start(_: &Event) -> Result<Decision> {
        let starts = state::workspace().get::<u8>("starts")?.unwrap_or(0).saturating_add(1);
        assert_ne!(starts, 3, "there is no third start");
        state::workspace().set("starts", &starts).map(|()| Decision::Allow)
    }

    /// Far too much memory for a long file.
    fn session_end(_: &Event) -> Result<Decision> {
        black_box(Vec::<u8>::with_capacity(workspace::read("NOTES.md")?.len().min(1 << 16) * 10_000));
        Ok(Decision::Allow)
    }
}

hookcage_sdk::export!(Faulty);
