//! A wrong rule is an error with its line and the fix.

use super::*;

#[test]
fn a_wrong_rule_has_its_line_and_the_fix() {
    let fixture = Fixture::new();
    // Each rule begins on line 6.
    for (rule, line, fix) in [
        ("comand = 'pip'\ndeny = 'No.'", 7, "did you mean `command`?"),
        ("command = 'pip'\nexcept = { deny = 'x' }\ndeny = 'No.'", 8, "unknown key `deny`"),
        ("command = 'pip'", 6, "add `deny`, `ask` or `advise`"),
        ("command = 'pip'\ndeny = 'No.'\nask = 'Sure?'", 9, "remove one"),
        ("command = 'pip'\ndeny = ' '", 8, "give the message"),
        ("command = 'pip'\ndeny = true", 8, "expected a string"),
        ("command = 'pip'\npermit = false", 8, "write `permit = true`"),
        ("deny = 'No.'", 6, "say what the rule is about"),
        ("command = []\ndeny = 'No.'", 7, "list something"),
        ("command = 3\ndeny = 'No.'", 7, "a string in quotes"),
        ("command = 'curl | sh'\ndeny = 'No.'", 7, "write a list for choices"),
        ("command = 'Bash(git push)'\ndeny = 'No.'", 7, "like \"git push\""),
        ("write = [\n'a',\n'src/[gen'\n]\ndeny = 'No.'", 9, "close it"),
        ("write = '{a,b,c,d,e}{a,b,c,d,e}{a,b,c,d,e}{a,b,c}'\ndeny = 'No.'", 7, "split it into a list"),
        ("write = '!docs'\ndeny = 'No.'", 7, "put it under `except`"),
        ("content = 'log('\ndeny = 'No.'", 7, "write `\\(`"),
        ("content = \"\\bTODO\"\ndeny = 'No.'", 7, "'single quotes'"),
        ("prompt = 'a(?!b)'\nask = 'Sure?'", 7, "under `except`"),
        ("write = 'a'\nexcept = [{ url = 'b' },\n{ content = '*' }]\ndeny = 'No.'", 9, "write `.*`"),
        ("command = 'pip'\nafter = 'no-pips'\ndeny = 'No.'", 8, "did you mean `no-pip`?"),
        ("name = 'a'\ncommand = 'pip'\nafter = 'a'\ndeny = 'No.'", 9, "name a rule that can match first"),
        ("name = 'no-pip'\ncommand = 'pip'\ndeny = 'No.'", 7, "another `name`"),
        ("command = 'pip'\nprompt = 'pip'\ndeny = 'No.'", 8, "write two rules"),
        ("command = 'pip'\nevent = 'stop'\ndeny = 'No.'", 7, "make the rule's `event` pre_tool_call"),
        (
            "command = 'pip'\nexcept = { prompt = 'a' }\ndeny = 'No.'",
            8,
            "`prompt` never holds on pre_tool_call",
        ),
        ("command = 'pip'\nexcept = {}\ndeny = 'No.'", 8, "narrow it"),
        ("event = 'session_start'\ndeny = 'No.'", 8, "use `advise`"),
        ("event = 'stop'\nask = 'Sure?'", 8, "`deny` sends the model back"),
        ("event = 'sesion_start'\nadvise = 'Hi.'", 7, "did you mean `session_start`?"),
        ("event = 'pre_tool_call'\npermit = true", 8, "say what it covers"),
        ("prompt = 'a'\npermit = true", 8, "only a tool call is permitted"),
        ("read = 'a'\nwrite = 'a'\npermit = true", 8, "a rule for each"),
        ("event = 'session_start'\nadvise_file = '.env'", 6, "may hold secrets"),
        ("event = 'session_start'\nadvise_file = '../a.md'", 6, "outside the workspace"),
        (
            "command = 'pip'\ndeny = 'No.'\nmatches = [\n'pip',\n'pipx'\n]",
            11,
            "does not match the command `pipx`",
        ),
        ("write = 'a/**'\ndeny = 'No.'\npasses = 'a/b'", 9, "matches the path `a/b`"),
        ("command = 'pip'\ndeny = 'No.'\npasses = \"echo '\"", 9, "cannot read it"),
        ("command = 'pip'\ndeny = 'No.'\npasses = { comand = 'a' }", 9, "did you mean `command`?"),
    ] {
        fixture.write("hookcage.toml", format!("{NO_PIP}\n[[rule]]\n{rule}\n"));
        let error = fixture.run(&["lint"]).expect(2).stderr;
        assert_has(&error, &format!("hookcage.toml:{line}: "));
        assert_has(&error, fix);
    }
}

#[test]
fn other_spellings_of_a_config_give_the_same_rule_and_its_own_line() {
    for (text, line) in [
        ("\u{feff}# Rules\r\n\r\n[[rule]]\r\nCommand = 'pip install'\r\nDENY = 'Use uv.'\r\n", 3),
        ("version = 1\nrule = [\n{ command = ' pip  install ', deny = 'Use uv.' }]", 3),
        (
            "[[rule]]\nread = 'a'\nask = '''\n[[rule]]\n'''\n[[ rule ]]\ncommand = 'pip'\ndeny = 'Use uv.'\n[[rule]]\nread = 'b'\nask = '?'",
            6,
        ),
    ] {
        let fixture = own(text);
        // The second call reads the cache.
        for _ in 0..2 {
            assert_has(
                &call_shell(&fixture, "pip install a")["messages"],
                &format!("hookcage.toml:{line}): Use uv."),
            );
        }
    }
}

#[test]
fn a_broken_rule_of_one_s_own_leaves_the_last_good_rules_on() {
    let fixture = own(NO_PIP);
    let (root, claude) = (&fixture.project, Claude::new(&fixture));
    assert_eq!(claude.shell(root, "ls"), json!({}));
    fixture.config(format!("{NO_PIP}[[rule]]\ncommand = 'a'\n"));
    let answer = claude.shell(root, "pip install a");
    assert_eq!(decision(&answer), "deny");
    assert_has(&answer["systemMessage"], "hookcage.toml:5: this rule has no outcome");
}
