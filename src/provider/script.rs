//! Implements a fake model that replies from a list of steps, for the demo and for trying hooks without an
//! API key.

use std::{
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use anyhow::{Context, ensure};
use serde::Deserialize;
use serde_json::{Value, json};

use super::conversation::{Reply, Request, ToolCall};
use crate::{store::file, types::text::ShowPath};

/// One reply of the model.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Step {
    say: Option<String>,
    tool: Option<String>,
    input: Option<Value>,
    shell: Option<String>,
    write: Option<String>,
    content: Option<String>,
    /// The size of the context that the reply reports, to force a compaction.
    tokens: Option<u64>,
}

#[derive(Debug)]
pub struct Script {
    steps: Arc<[Step]>,
    next: AtomicUsize,
}

impl Script {
    pub fn load(path: &Path) -> anyhow::Result<Self> {
        Self::parse(&file::require_text(path)?).with_context(|| {
            format!(r#"{}: a script is a JSON list of steps, like [{{"say": "Done."}}]"#, path.shown())
        })
    }

    pub fn parse(text: &str) -> anyhow::Result<Self> {
        let steps: Vec<Step> = serde_json::from_str(text)?;
        for (number, step) in (1..).zip(&steps) {
            let calls = [&step.tool, &step.shell, &step.write].into_iter().flatten().count();
            ensure!(
                calls == 1 || calls == 0 && step.say.is_some(),
                "step {number} needs `say`, or one of `tool`, `shell` and `write`"
            );
        }
        Ok(Self { steps: steps.into(), next: AtomicUsize::new(0) })
    }

    /// Returns a copy of the script that starts at the first step, for a new session.
    pub fn rewound(&self) -> Self {
        Self { steps: self.steps.clone(), next: AtomicUsize::new(0) }
    }

    pub fn reply(&self, request: &Request<'_>) -> Reply {
        let Some(step) = self.steps.get(self.next.fetch_add(1, Ordering::Relaxed)) else {
            return Reply { text: "Done.".to_owned(), ..Reply::default() };
        };
        let call = |name: &str, arguments: Value| {
            let offered = request.tools.iter().find(|tool| tool.name.ends_with(&format!("__{name}")));
            ToolCall::new(&Value::Null, offered.map_or(name, |tool| &tool.name), arguments)
        };
        let calls = [
            step.tool.as_ref().map(|tool| call(tool, step.input.clone().unwrap_or_else(|| json!({})))),
            step.shell.as_ref().map(|command| call("shell", json!({ "command": command }))),
            step.write.as_ref().map(|path| {
                call(
                    "write_file",
                    json!({ "path": path, "content": step.content.as_deref().unwrap_or_default() }),
                )
            }),
        ];
        Reply {
            text: step.say.clone().unwrap_or_default(),
            calls: calls.into_iter().flatten().collect(),
            tokens: step.tokens,
            ..Reply::default()
        }
    }
}
