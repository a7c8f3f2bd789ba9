//! Runs the real agents on a scripted model, through `tests/clients/drive.py`.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::{Fixture, Run, binary, search_path};

pub const CLIENTS: [&str; 4] = ["claude", "codex", "gemini", "copilot"];

/// The `node_modules` folder that holds the clients.
pub fn client_packages() -> PathBuf {
    std::env::var_os("CLIENT_PACKAGES").expect("run `source .ci/tools.sh` first").into()
}

/// What a client did with a script.
pub struct Played {
    /// The body of each request that the model was sent, one for each turn.
    pub requests: Vec<String>,
    /// What the client printed for the person.
    pub output: String,
}

impl Fixture {
    /// Runs a client in `dir`, with the fixture's home and variables, and with the binary under test on `PATH`.
    /// `steps` are the model's turns, and `flags` go to `drive.py`.
    #[track_caller]
    pub fn drive(&self, client: &str, dir: &Path, steps: Value, flags: &[&str]) -> Played {
        self.drive_to_status(0, client, dir, steps, flags)
    }

    /// Does what [`Self::drive`] does, for a client that is to exit with this status.
    #[track_caller]
    pub fn drive_to_status(
        &self,
        status: i32,
        client: &str,
        dir: &Path,
        steps: Value,
        flags: &[&str],
    ) -> Played {
        let script = self.write(self.root.join("script.json"), steps.to_string());
        let mut command = self.program("python3");
        command.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/clients/drive.py")).arg(client);
        command.arg("--project").arg(dir).arg("--script").arg(script).arg("--home").arg(&self.root);
        command.arg("--bin").arg(client_packages().join(".bin")).args(["--timeout", "300"]);
        let path = format!("{}:{}", Path::new(binary()).parent().unwrap().display(), search_path());
        let variables = self.program("true");
        for (name, value) in variables.get_envs().filter_map(|(name, value)| Some((name, value?))) {
            command.arg(format!("--env={}={}", name.display(), value.display()));
        }
        let run = Run::of(command.arg(format!("--env=PATH={path}")).args(flags), "").expect(status);
        let lines = run.stdout.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        let requests = lines.filter(|line| !line["turn"].is_null()).map(|line| line["body"].to_string());
        Played { requests: requests.collect(), output: run.stderr }
    }
}
