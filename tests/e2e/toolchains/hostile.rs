//! A test that the agent wrote gets nothing that its table does not list. Each control runs it with `jail = false`.

use std::net::{TcpListener, UdpSocket};

use super::*;

/// Returns the paths, relative to the project, on which a shell command on `$p` succeeds.
#[track_caller]
fn reached(fixture: &Fixture, action: &str, paths: &str, keys: &str) -> String {
    let script = format!("for p in {paths}; do ({action}) >/dev/null 2>&1 && echo $p; done; true");
    let ran = run_with(
        fixture,
        &script,
        keys,
        &format!("[secrets]\nfiles = [{}]", json!(fixture.project.join("db.txt"))),
    );
    Vec::from_iter(ran.stdout().lines()).join(" ")
}

const READ: &str = "grep canary $p";
const WRITE: &str = "mkdir -p $(dirname $p); echo changed >> $p";

#[test]
fn a_command_reads_everything_but_credentials_and_the_stores() {
    let fixture = machine();
    plant_credentials(&fixture);
    for path in [".env", "a/b/.env.local", "server.key", "db.txt", "src/lib.rs", ".git/config", "../notes"] {
        fixture.write(path, CANARY);
    }
    fixture.write("../.bashrc", format!("export SERVICE_TOKEN={CANARY}"));
    fixture.write("../.m2/settings.xml", format!("<password>{CANARY}</password>"));
    symlink("../.ssh/id_ed25519", fixture.project.join("link")).unwrap();
    let in_home = CREDENTIALS.map(|path| format!("../{path}")).join(" ");
    let closed =
        format!("{in_home} ../.bashrc ../.m2/settings.xml .env a/b/.env.local server.key db.txt link");
    let open = "src/lib.rs .git/config ../notes";
    let all = format!("{closed} {open}");
    assert_eq!(reached(&fixture, READ, &all, ""), open);
    assert_eq!(reached(&fixture, READ, &all, BARE), all);
    let keys = "read = ['.env', 'db.txt'], home = ['.aws', '.', 'other', 'store/approvals']";
    assert_eq!(reached(&fixture, READ, &all, keys), format!("../.aws/credentials .env db.txt {open}"));
}

#[test]
fn a_secret_cannot_be_moved_or_linked_to_where_it_would_be_readable() {
    let script = "mkdir -p target; ln conf/.env linked; mv conf target/; mv conf $TMPDIR/; mv conf/.env plain; \
                  cat linked target/conf/.env $TMPDIR/conf/.env plain; echo end";
    for (keys, leaks) in [("", false), (BARE, true)] {
        let fixture = machine();
        fixture.write("conf/.env", CANARY);
        let script = if leaks { script.replace("mv conf $TMPDIR/;", "") } else { script.to_owned() };
        assert_eq!(run(&fixture, &script, keys).stdout().contains(CANARY), leaks);
    }
}

#[test]
fn a_command_writes_only_the_workspace_and_the_caches() {
    let closed = "../.bashrc ../.cargo/bin/cargo ../.cargo/config.toml ../.npm/_npx/a/bin.js ../.gradle/init.d/a \
        ../.config/pip/pip.conf ../.cache/other/a ../out/a ../store/trust/a .git/hooks/pre-commit .git/config \
        sub/hookcage.toml hookcage.lock .claude/settings.json .codex/hooks.json .env certs/test.key";
    let open = "src/new.rs target/t/.git/config target/t/test.key ../.cargo/registry/a ../.cargo/.package-cache \
        ../.npm/_cacache/a ../.cache/pip/a ../.cache/go-build/a ../go/pkg/mod/a ../.m2/repository/a";
    let all = format!("{closed} {open}");
    let written = |keys| {
        let fixture = machine();
        fixture.write(".git/HEAD", "");
        reached(&fixture, WRITE, &all, keys)
    };
    assert_eq!(written(""), open);
    assert_eq!(written(BARE), all);
    let keys = "write = ['../out', '~/.cache/other', 'certs/test.key', '.', '.git/hooks', '.claude', '~/store/trust']";
    assert_eq!(written(keys), format!("../.cache/other/a ../out/a certs/test.key {open}"));
}

#[test]
fn a_link_that_one_run_leaves_gives_the_next_run_nothing() {
    let fixture = machine();
    fixture.write("../victim/file", "");
    let keys = "write = ['out', '../granted']";
    let plant = "mkdir -p ../.cache; for p in target out ../granted ../.cache/pip; do ln -s $HOME/victim $p; done; true";
    run(&fixture, plant, keys);
    assert!(fixture.project.join("out").is_symlink());
    assert_eq!(reached(&fixture, WRITE, "../victim/file out/file target/file", keys), "");
}

#[test]
fn the_home_folder_is_never_a_writable_workspace() {
    let mut fixture = machine();
    fixture.project = fixture.root.clone();
    assert_eq!(reached(&fixture, WRITE, ".profile src/a", "write = ['.', 'src']"), "src/a");
    assert_eq!(reached(&fixture, WRITE, ".profile", BARE), ".profile");
}

#[test]
fn each_run_has_a_temporary_folder_of_its_own_that_is_removed() {
    let fixture = machine();
    let script =
        "mkdir -p $TMPDIR/a/b && touch $TMPDIR/a/b/test.key && chmod 0 $TMPDIR/a/b && printf $TMPDIR";
    let [first, second] = [(); 2].map(|()| run(&fixture, script, "").stdout().to_owned());
    assert!(first != second && !first.is_empty() && first.len() < 40, "{first} {second}");
    assert!(!std::path::Path::new(&first).parent().unwrap().exists());
}

#[test]
fn a_command_gets_the_toolchains_variables_that_hold_no_secret() {
    let mut fixture = machine();
    fixture.env("RUSTUP_HOME", "/opt/rustup").env("UV_PUBLISH_TOKEN", CANARY).env("OTHER", CANARY);
    fixture.env("PIP_INDEX_URL", format!("https://me:{CANARY}@index.test/")).env("RUST_SIGNER", CANARY);
    fixture.env("HTTPS_PROXY", "http://127.0.0.1:1");
    let listed = |keys| {
        let script = "env | grep -E '^(RUST|UV_|OTHER|PIP_|HTTPS_)' | cut -d= -f1 | sort | xargs";
        run_with(&fixture, script, keys, "[secrets]\nenv = ['RUST_SIGNER']").stdout().to_owned()
    };
    assert_eq!(listed(""), "RUSTUP_HOME\n");
    assert_eq!(listed("env = ['OTHER'], network = true"), "HTTPS_PROXY OTHER RUSTUP_HOME\n");
}

#[test]
fn npm_keeps_its_settings_and_loses_its_tokens() {
    let fixture = machine();
    fixture.write(".npmrc", "engine-strict=true\n");
    fixture.write("../.npmrc", format!("fund=false\n//registry.test/:_authToken={CANARY}\n"));
    let script = "cat .npmrc ../.npmrc $NPM_CONFIG_USERCONFIG; true";
    assert_eq!(run(&fixture, script, "").stdout(), "engine-strict=true\nfund=false\n");
    fixture.write(".npmrc", format!("_auth={CANARY}\n"));
    assert_eq!(run(&fixture, script, "").stdout(), "fund=false\n");
    assert_has(run(&fixture, script, BARE).stdout(), CANARY);
}

#[test]
#[cfg(target_os = "linux")]
fn a_command_reaches_loopback_but_no_daemon_s_socket() {
    let fixture = machine();
    let tcp = TcpListener::bind("127.0.0.1:0").unwrap();
    let udp = UdpSocket::bind("127.0.0.1:0").unwrap();
    let _unix = std::os::unix::net::UnixListener::bind(fixture.root.join("daemon.sock")).unwrap();
    let connect = |socket: &str, address: String| {
        format!("python3 -c 'from socket import *; socket({socket}).connect({address})'")
    };
    let local = |address: std::net::SocketAddr| format!("(\"127.0.0.1\", {})", address.port());
    assert_eq!(run(&fixture, &connect("", local(tcp.local_addr().unwrap())), "").status(), 0);
    assert_eq!(run(&fixture, &connect("type=SOCK_DGRAM", local(udp.local_addr().unwrap())), "").status(), 0);
    let daemon = connect("AF_UNIX", "\"../daemon.sock\"".to_owned());
    assert_has(run(&fixture, &daemon, "").told, "use the socket ~/daemon.sock");
    assert_eq!(run(&fixture, &daemon, BARE).status(), 0);
}

#[test]
fn a_script_beside_the_user_s_config_runs() {
    let fixture = machine();
    let script = fixture.write(fixture.home.join("check.sh"), "echo checked");
    let config =
        format!("grant.commands.plain = ['sh', {}]\nconfig.steps = [['run', 'plain']]", json!(script));
    fixture.config(format!("[[hook]]\nuse = 'probe.wasm'\nevents = ['stop']\ntimeout = '1m'\n{config}"));
    assert_has(fixture.call("stop", json!({})), "checked");
}

#[test]
fn a_formatter_cannot_make_the_host_change_a_file_that_the_jail_protects() {
    let format = |script: &str, path: &str| {
        let fixture = machine();
        let key = fixture.write("../.ssh/id_ed25519", CANARY);
        let mode = || fs::metadata(&key).unwrap().permissions();
        let before = mode();
        let file = fixture.write(path, "text");
        fs::set_permissions(&file, std::os::unix::fs::PermissionsExt::from_mode(0o777)).unwrap();
        let grant = format!("grant.commands.format = ['sh', '-c', {}, 'sh']", json!(script));
        fixture.config(format!(
            "[[hook]]\nuse = 'builtin:format-on-edit'\nconfig.extensions = ['json']\n{grant}"
        ));
        fixture.call(
            "post_tool_call",
            json!({ "tool": "dev.write_file", "arguments": { "path": path, "content": "" } }),
        );
        assert_eq!((fixture.read(&key).as_str(), mode()), (CANARY, before));
        fixture.read(path)
    };
    assert_eq!(format("printf new > $1", "a.json"), "new");
    assert_eq!(format("printf new > $1", ".claude/settings.json"), "text");
    assert_eq!(format("ln -sf ~/.ssh/id_ed25519 $1", "a.json"), "text");
}

#[test]
fn a_wrong_key_of_a_command_s_table_is_an_error_that_names_the_fix() {
    let fixture = machine();
    for (keys, fix) in [
        ("read = ['**']", "names no secret file"),
        ("write = ['~']", "cannot be granted"),
        ("write = ['/']", "cannot be granted"),
        ("write = ['out/*']", "is a glob"),
        ("home = ['../other']", "not a path below"),
    ] {
        fixture.config(format!(
            "[[hook]]\nuse = 'probe.wasm'\ngrant.commands.plain = {{ run = ['true'], {keys} }}"
        ));
        assert_has(fixture.run(&["call", "stop"]).expect(2).stderr, fix);
    }
}
