//! Plants made-up secrets everywhere that one can enter, and then looks for them everywhere that one could leave.

use super::*;
use crate::adapt::{payload, record_desktop};

struct Scene {
    fixture: Fixture,
    webhook: Web,
    judge: Web,
    desktop: std::path::PathBuf,
    /// A secret from a file, one from a variable, and a token that only its shape gives away.
    secrets: [String; 3],
    random: fastrand::Rng,
}

/// The hooks whose order matters: one that redacts, two that send, and one that quotes and holds calls.
fn ordered_hooks(webhook: &Web) -> [String; 4] {
    let Web { host, url, .. } = webhook;
    [
        REDACTOR.to_owned(),
        format!(
            "[[hook]]\nuse = 'builtin:notify'\nconfig.webhook_url = '{url}'\ngrant = {{ notify = true, http = ['{host}'] }}\n"
        ),
        "[[hook]]\nuse = 'builtin:intent-check'\ngrant.model = true\n".to_owned(),
        "[[hook]]\nuse = 'builtin:command-guard'\nconfig.hold = ['true *']\n".to_owned(),
    ]
}

const OTHER_HOOKS: &str = "[[hook]]\nname = 'desktop'\nuse = 'builtin:notify'\ngrant.notify = true\n\
    [[hook]]\nuse = 'builtin:todo-gate'\ngrant = { read = true, state = true }\n\
    [[hook]]\nuse = 'builtin:test-gate'\ngrant = { state = true, commands.test = ['sh', '-c', 'echo FAILED; cat notes; exit 1'] }\n\
    [[hook]]\nuse = 'builtin:format-on-edit'\ngrant = { state = true, commands.lint = ['grep', '-H', '.'] }\n\
    [log]\nevents = true\n[stop]\nmax_rejections = 1\n";

impl Scene {
    /// Each of the seeds from 0 to 23 gives another order of the hooks.
    fn new(seed: usize) -> Self {
        let (mut fixture, mut random) = (Fixture::new(), fastrand::Rng::with_seed(seed as u64));
        let mut made_up =
            |length| std::iter::repeat_with(|| random.alphanumeric()).take(length).collect::<String>();
        let secrets = [made_up(40), made_up(24), format!("ghp_{}", made_up(36))];
        let (webhook, judge) =
            (Web::start(|_| Response::new(200, "")), Web::start(|_| Response::json(&say("YES"))));
        let mut hooks = Vec::from(ordered_hooks(&webhook));
        let ordered: String =
            [seed % 4, seed / 4 % 3, seed / 12 % 2, 0].map(|index| hooks.remove(index)).concat();
        let model = format!("[model]\nprovider = 'openai'\nname = 'judge'\nbase_url = '{}/v1'\n", judge.url);
        let env = fixture.write(".env", format!("FROM_FILE={}\n", secrets[0]));
        configure(&fixture, &env, &format!("env = ['FROM_VARIABLE']\n{model}{ordered}{OTHER_HOOKS}"));
        fixture.env("FROM_VARIABLE", &secrets[1]).env("OPENAI_COMPAT_API_KEY", "provider-key");
        let desktop = record_desktop(&mut fixture);
        let mut scene = Self { fixture, webhook, judge, desktop, secrets, random };
        for (file, start) in [("notes", ""), ("TODO.md", "- [ ] ")] {
            let text = scene.text();
            scene.fixture.write(file, format!("{start}{text}\n"));
        }
        scene
    }

    /// Returns a text with all the secrets. A known one lies near the 200th character, where hooks cut.
    fn text(&mut self) -> String {
        let [first, second, shaped] = &self.secrets;
        let known = if self.random.bool() { [first, second] } else { [second, first] };
        format!(
            "{shaped} {} {}",
            "word ".repeat(self.random.usize(22..31)),
            known.map(String::as_str).join(" ")
        )
    }

    fn assert_nothing_left(&self, mut places: Vec<(String, String)>) {
        let bodies = |web: &Web| web.requests().into_iter().map(|request| request.body).collect::<String>();
        assert_eq!(bodies(&self.webhook).matches("finished in project").count(), 1);
        assert_has(bodies(&self.judge), "word word");
        eventually("the desktop shows the end", || {
            self.fixture.read(&self.desktop).contains("finished").then_some(())
        });
        places.extend(
            [("the webhook", bodies(&self.webhook)), ("the judge", bodies(&self.judge))]
                .map(|(place, text)| (place.to_owned(), text)),
        );
        let stores = files_below(&self.fixture.home).into_iter().filter(|file| file.is_file());
        for file in stores.chain([self.desktop.clone()]) {
            places.push((
                file.display().to_string(),
                String::from_utf8_lossy(&std::fs::read(file).unwrap()).into(),
            ));
        }
        for (place, text) in &places {
            // A task that has only the shape of a secret is the hook's own data, and stays as it is.
            let looked_for = if place.contains("/state/") { &self.secrets[..2] } else { &self.secrets };
            looked_for.iter().for_each(|secret| assert_no_part(place, text, secret));
        }
    }
}

fn under_claude(seed: usize) {
    let mut scene = Scene::new(seed);
    let (prompt, command) = (scene.text(), format!("true {}", scene.text()));
    let todos = json!({ "todos": [{ "content": scene.text(), "status": "pending" }] });
    let events = [
        ("UserPromptSubmit", vec![("/prompt", json!(prompt))]),
        ("PreToolUse-shell", vec![("/tool_input/command", json!(command))]),
        (
            "PostToolUse-shell",
            vec![("/tool_input/command", json!(command)), ("/tool_response/stdout", json!(scene.text()))],
        ),
        ("PostToolUse-shell", vec![("/tool_name", json!("TodoWrite")), ("/tool_input", todos)]),
        ("PostToolUse-write", vec![("/tool_input/file_path", json!(scene.fixture.project.join("notes")))]),
        ("Stop-first", vec![("/last_assistant_message", json!(scene.text()))]),
        ("Stop-first", vec![("/last_assistant_message", json!(scene.text()))]),
    ];
    let answers = events.map(|(name, fields)| {
        let mut payload = payload(&scene.fixture, &format!("claude/{name}"));
        payload["session_id"] = "one".into();
        fields.into_iter().for_each(|(pointer, value)| *payload.pointer_mut(pointer).unwrap() = value);
        let run = Run::of(&mut scene.fixture.command(&["adapt", "claude"]), payload.to_string()).expect(0);
        (name.to_owned(), run.stdout + &run.stderr)
    });
    for (index, words) in [(0, "hookcage approve"), (2, "[redacted:FROM_FILE]"), (4, "notes:"), (5, "FAILED")]
    {
        assert_has(&answers[index].1, words);
    }
    scene.assert_nothing_left(answers.into());
}

fn under_our_agent(seed: usize) {
    let mut scene = Scene::new(seed);
    let (prompt, answer) = (scene.text(), scene.text());
    let shell = |command: &str| call("dev__shell", json!({ "command": command }));
    let replies =
        vec![shell("cat notes # word word"), shell("cut -c1-200 TODO.md"), say("Done?"), say(&answer)];
    let mut agent = Agent::start(&mut scene.fixture, replies);
    agent.client.permit = Box::new(|_| Some(false));
    assert_has(&agent.prompt(&prompt)["error"], "HookDenied");
    agent.client.permit = Box::new(|_| Some(true));
    assert_has(agent.work(), "FAILED");
    let seen = [("the model", json!(agent.model.bodies()).to_string()), ("the answer", agent.client.shown())];
    scene.assert_nothing_left(seen.map(|(place, text)| (place.to_owned(), text)).into());
}

#[test]
fn no_planted_secret_is_left_anywhere() {
    // In the first order the redactor comes first, and in the second it comes last.
    under_claude(0);
    under_claude(23);
    under_our_agent(23);
}

#[test]
#[ignore = "slow"]
fn no_planted_secret_is_left_anywhere_in_any_order_of_the_hooks() {
    for seed in 0..24 {
        under_claude(seed);
        under_our_agent(seed);
    }
}
