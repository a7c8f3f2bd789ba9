//! A hook has one method for each event that `hook.toml` lists. `cargo doc --open -p hookcage-sdk`
//! shows the rest: the other events and decisions, and what each grant opens.

use hookcage_sdk::{Decision, Event, Hook, Result};

struct MyHook;

impl Hook for MyHook {
    fn pre_tool_call(event: &Event) -> Result<Decision> {
        let forbidden = event.config["forbidden"].as_array();
        for command in event.shell_commands() {
            let program = command.split_whitespace().next().unwrap_or_default();
            if forbidden.into_iter().flatten().any(|name| name == program) {
                return Ok(Decision::deny(format!("`{program}` is not used in this project")));
            }
        }
        Ok(Decision::Allow)
    }

    fn stop(event: &Event) -> Result<Option<String>> {
        Ok(event.output.contains("TODO").then(|| "Your answer says TODO. Finish that first.".to_owned()))
    }
}

hookcage_sdk::export!(MyHook);
