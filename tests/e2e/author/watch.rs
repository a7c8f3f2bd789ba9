//! `test --watch`.

use std::{
    fs,
    io::{BufRead, BufReader, Read},
    os::unix::fs::PermissionsExt,
    process::{Child, Command, Stdio},
    sync::mpsc::{Receiver, channel},
};

use serde_json::Value;

use crate::support::*;

/// A running `test --watch --json`.
pub struct Watch {
    child: Child,
    objects: Receiver<String>,
    messages: Receiver<String>,
}

fn lines_of(stream: impl Read + Send + 'static) -> Receiver<String> {
    let (sender, lines) = channel();
    std::thread::spawn(move || {
        BufReader::new(stream).lines().map_while(Result::ok).try_for_each(|line| sender.send(line))
    });
    lines
}

impl Watch {
    pub fn start(fixture: &Fixture, args: &[&str]) -> Self {
        let mut command = fixture.command(&[&["test", "--watch", "--json"], args].concat());
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let (objects, messages) =
            (lines_of(child.stdout.take().unwrap()), lines_of(child.stderr.take().unwrap()));
        Self { child, objects, messages }
    }

    fn object(&self) -> Value {
        serde_json::from_str(&self.objects.recv_timeout(4 * PATIENCE).expect("no run came")).unwrap()
    }

    /// Returns the result of the next run, after which the watch must wait.
    pub fn only_run(&self) -> Value {
        let object = self.object();
        while !self.messages.recv_timeout(PATIENCE).expect("it did not wait").starts_with("Waiting") {}
        assert_eq!(self.objects.try_recv().ok(), None, "it ran again after {object}");
        object
    }

    fn interrupt(&mut self) {
        Run::of(Command::new("kill").args(["-INT", &self.child.id().to_string()]), "").expect(0);
        assert_eq!(eventually("it ends", || self.child.try_wait().unwrap()).code(), Some(130));
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        let _ = (self.child.kill(), self.child.wait());
    }
}

/// Saves a file as many editors do, so that it is never seen half written.
pub fn save(fixture: &Fixture, path: &str, content: impl AsRef<[u8]>) {
    fs::rename(fixture.write(format!("{path}~"), content), fixture.project.join(path)).unwrap();
}

fn case(expected: &str) -> String {
    format!("event = 'pre_tool_call'\nshell = 'true'\nexpect = '{expected}'\n")
}

#[test]
fn a_watch_outlives_a_broken_case_and_follows_the_script_and_the_config() {
    let fixture = Fixture::new();
    let config = "[[hook]]\nrun = 'sh scripts/guard.sh'\nevents = ['pre_tool_call']\ntimeout = '30s'";
    fixture.write("hookcage.toml", config);
    fixture.write("scripts/guard.sh", ". \"$(dirname \"$0\")/status.sh\"\n");
    fixture.write("scripts/status.sh", "exit 0\n");
    fixture.write("checks/one.toml", case("allow"));
    let mut watch = Watch::start(&fixture, &["checks", "--config", "hookcage.toml"]);
    assert_eq!(watch.only_run()["passed"], 1);

    save(&fixture, "scripts/status.sh", "echo no >&2; exit 2\n");
    assert_eq!(watch.only_run()["failed"], 1);
    save(&fixture, "checks/one.toml", "event = ");
    assert_has(&watch.only_run()["error"], "one.toml");
    save(&fixture, "checks/one.toml", case("deny"));
    assert_eq!(watch.only_run()["passed"], 1);
    save(&fixture, "checks/two.toml", case("deny"));
    assert_eq!(watch.only_run()["passed"], 2);
    fs::remove_file(fixture.project.join("checks/two.toml")).unwrap();
    assert_eq!(watch.only_run()["passed"], 1);
    save(&fixture, "hookcage.toml", format!("{config}\nname = 'renamed'"));
    assert_eq!(watch.only_run()["cases"][0]["hook"], "renamed");
    watch.interrupt();
}

#[test]
fn a_watch_follows_the_file_that_a_case_or_the_flag_names() {
    let fixture = Fixture::new();
    let guard = fs::read(concat!(env!("CARGO_MANIFEST_DIR"), "/assets/hooks/protect-paths.wasm")).unwrap();
    fixture.write("checks/one.toml", format!("use = '../out/guard.wasm'\n{}", case("allow")));
    for args in [&["checks"][..], &["checks", "--hook", "./out/guard.wasm"]] {
        fixture.write("out/guard.wasm", "not a hook");
        let watch = Watch::start(&fixture, args);
        assert_has(&watch.only_run()["error"], "guard.wasm");
        save(&fixture, "out/guard.wasm", &guard);
        assert_eq!(watch.only_run()["passed"], 1);
    }
    assert_has(fixture.run(&["test", "nowhere", "--watch"]).expect(2).stderr, "no such file or folder");
}

#[test]
fn a_change_during_a_build_gets_a_run_and_what_the_build_writes_does_not() {
    let mut fixture = Fixture::new();
    fixture.run(&["new", "guard", "--lang", "rust"]).expect(0);
    // This compiler writes what a real build does, and fails once the test lets it.
    let compiler = "#!/bin/sh\nmkdir -p target; echo $$ >>Cargo.lock; echo $$ >target/pid; mv target/pid target/began\n\
        until [ -e target/go ]; do sleep 0.02; done\nexit 1\n";
    let compiler = fixture.write("bin/rustc", compiler);
    fs::set_permissions(&compiler, fs::Permissions::from_mode(0o755)).unwrap();
    fixture.env("PATH", format!("{}:{}", fixture.project.join("bin").display(), search_path()));
    let target = fixture.project.join("guard/target");
    let build_begins = || eventually("a build begins", || fs::read_to_string(target.join("began")).ok());

    let mut watch = Watch::start(&fixture, &["guard"]);
    build_begins();
    save(&fixture, "guard/src/lib.rs", "// Edited during the build.");
    fixture.write("guard/target/go", "");
    assert!(watch.object()["error"].is_string());
    assert!(watch.only_run()["error"].is_string());

    fs::remove_dir_all(&target).unwrap();
    save(&fixture, "guard/src/lib.rs", "// Edited again.");
    let pid = build_begins();
    watch.interrupt();
    eventually("the build ends too", || (!is_running(&pid)).then_some(()));
}
