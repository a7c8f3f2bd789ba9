//! A config reads the same however it was saved, and an error shows its line and its fix.

use super::*;

const WASM: &str = "[[hook]]\nuse = 'probe.wasm'\n";
const MCP: &str = "[[hook]]\nmcp = ['python3']\n";

#[test]
fn an_error_shows_the_line_and_the_fix() {
    let fixture = machine();
    for (before, line, fix) in [
        ("", "version = 2", "upgrade hookcage"),
        ("", "version = '1'", "without quotes"),
        ("", "version =\u{a0}1", "U+00A0"),
        ("", "```toml", "remove the line"),
        ("", "[[hooks]]", "`hook`"),
        ("", "[hook]", "[[hook]]"),
        ("", "[[hook]]", "say what runs"),
        ("[stop]\n", "max_rejections = -1", "0 or more"),
        ("[stop]\n", "budget = 'promt'", "`prompt`"),
        ("[tools]\n", "deny = 'dev.shell'", "a list in [ ]"),
        ("[model]\n", "base_url = 'example.com'", "https://"),
        ("[approvals]\n", "wait = '0s'", "more than 0"),
        ("[approvals]\n", "wait = '25h'", "at most 24h"),
        ("[[hook]]\n", "mcp = 'python3 server.py'", "a list in [ ]"),
        ("[[hook]]\n", "use = 'missing.wasm'", "missing.wasm"),
        ("[[hook]]\n", "use = 'builtin:todo-gat'", "todo-gate"),
        (WASM, "timout = '1s'", "`timeout`"),
        (WASM, "timeout = 5", "s\""),
        (WASM, "timeout = '11m'", "10m"),
        (WASM, "name = “guard”", "straight quotes"),
        (WASM, "events = ['pre_tool_cal']", "`pre_tool_call`"),
        (WASM, "on_timeout = 'block'", "deny"),
        (WASM, "decisions = ['allow', 'deny']", "escalate"),
        (WASM, "mcp = ['server']", "remove one"),
        (WASM, "scan = ['secrets']", "from `grant`"),
        (WASM, "grant = { stat = true }", "`state`"),
        (WASM, "grant = { commands = { plain = 'make test' } }", "an argv like"),
        (WASM, "grant = { commands = { plane = ['make'] } }", "`plain`"),
        (WASM, "grant = { read = ['../*'] }", "leaves the workspace"),
        (WASM, "grant = { http = ['https://example.com'] }", "is not a host"),
        (WASM, "match = { tools = [] }", "leave it out"),
        (MCP, "grant = { state = true }", "for Wasm hooks"),
        (&format!("{WASM}events = ['job_end']\n"), "timeout = '31s'", "at most 30s"),
        (&format!("{MCP}call = 'check'\n"), "timeout = '31s'", "at most 30s"),
        (&format!("{MCP}decisions = ['allow', 'escalate']\n"), "on_timeout = 'deny'", "remove `on_timeout`"),
        (&format!("{WASM}{MCP}"), "name = 'probe'", "another `name`"),
    ] {
        fixture.config(format!("{before}{line}\n"));
        let said = fixture.run(&["lint"]).expect(2).stderr;
        let number = before.lines().count() + 1;
        assert_has(&said, &format!("hookcage.toml:{number}: "));
        assert_has(&said, &format!("{number} | {line}"));
        assert_has(said.lines().next().unwrap(), fix);
    }
}

#[test]
fn a_config_reads_the_same_however_an_editor_saved_it() {
    let fixture = machine();
    let plain = format!(
        "version = 1\n{}on_timeout = 'escalate'\nmatch = {{ tools = ['*.shell'] }}\n",
        guard("guard")
    );
    let listed = |bytes: &[u8]| {
        fixture.config(bytes);
        fixture.run(&["list", "--json"]).expect(0).json()
    };
    let expected = listed(plain.as_bytes());
    for text in [
        format!("\u{feff}{plain}"),
        plain.replace('\n', "\r\n"),
        plain.replace('\n', "\r"),
        plain.replace(" = ", "\t=\t").replace('\n', " \n\t"),
        plain.trim_end().to_owned(),
        plain.replace("[[hook]]", "[[Hook]]").replace("on_timeout", "On_Timeout").replace("tools", "TOOLS"),
        plain
            .replace("escalate", "Escalate")
            .replace(PRE, "PRE_TOOL_CALL")
            .replace("grant.modify", "Grant.Modify"),
    ] {
        assert_eq!(listed(text.as_bytes()), expected, "{text}");
    }
    let utf16: Vec<u8> = format!("\u{feff}{plain}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(listed(&utf16), expected);
}

#[test]
fn hooks_keep_their_order_when_their_headers_differ_in_letter_case() {
    let fixture = machine();
    fixture.config([guard("a"), guard("b").replace("[[hook]]", "[[Hook]]"), guard("c")].concat());
    let listed = fixture.run(&["list", "--json"]).expect(0).json();
    assert_eq!([0, 1, 2].map(|at| listed["hooks"][at]["name"].clone()), ["a", "b", "c"]);
}

#[test]
fn a_file_that_is_no_text_is_named() {
    let fixture = Fixture::new();
    fixture.config(b"version = 1\n# caf\xe9\n");
    assert_has(
        fixture.run(&["lint"]).expect(2).stderr,
        "hookcage.toml: line 2 is not UTF-8; save the file as UTF-8",
    );
}

#[test]
fn the_published_schema_is_current() {
    let printed = Fixture::new().run(&["lint", "--schema"]).expect(0).stdout;
    let published =
        std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/docs/hookcage.schema.json"));
    assert!(published.unwrap() == printed, "run `hookcage lint --schema > docs/hookcage.schema.json`");
}

#[test]
fn a_config_that_another_program_cached_is_read_again() {
    let fixture = Fixture::new();
    fixture.probe();
    fixture.config(guard("written"));
    try_call(&fixture);
    let edit_cache = |old: &str, new: &str| {
        for path in files_below(&fixture.home.join("cache/parsed")) {
            fixture.write(&path, fixture.read(&path).replace(old, new));
        }
        hooks_called(&try_call(&fixture))
    };
    assert_eq!(edit_cache("written", "cached"), json!(["cached"]));
    assert_eq!(edit_cache("\"length\":", "\"length\":1"), json!(["written"]));
}

#[test]
fn a_config_reads_the_same_each_time_whatever_its_cache_holds() {
    let fixture = Fixture::new();
    fixture.probe();
    for text in [guard("a"), guard("b").replace("events", "Events"), guard("c")] {
        fixture.config(&text);
        let first = fixture.run(&["list", "--json"]).expect(0).json();
        assert_has(&text, &format!("name = '{}'", first["hooks"][0]["name"].as_str().unwrap()));
        assert_eq!(fixture.run(&["list", "--json"]).json(), first);
    }
    let cached = files_below(&fixture.home.join("cache/parsed"));
    assert!(!cached.is_empty());
    let contents: Vec<String> = cached.iter().map(|path| fixture.read(path)).collect();
    for content in contents.iter().map(String::as_str).chain(["{}", ""]) {
        cached.iter().for_each(|path| drop(fixture.write(path, content)));
        assert_eq!(hooks_called(&try_call(&fixture)), json!(["c"]));
    }
}
