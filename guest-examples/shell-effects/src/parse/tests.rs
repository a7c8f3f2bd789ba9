use super::*;
use crate::Unreadable;

fn parses(source: &str) -> bool {
    parse(source, &mut Budget::new(source.len())).is_ok()
}

#[test]
fn another_parser_agrees_on_which_commands_are_valid() {
    let sets = [
        include_str!("../../../command-guard/data/given.jsonl"),
        include_str!("../../../command-guard/data/own.jsonl"),
    ];
    for row in sets.iter().flat_map(|set| set.lines()) {
        let row: serde_json::Value = serde_json::from_str(row).unwrap();
        let command = row["command"].as_str().unwrap();
        assert_eq!(parses(command), rable::parse(command, true).is_ok(), "{command}");
    }
}

#[test]
fn unusual_but_valid_syntax_parses() {
    for source in [
        "",
        "case $x in (a|b) ls;; *) ;; esac",
        "x=$(case $y in a) echo 1;; esac)",
        "for ((i = 0; i < 3; i++)); do :; done",
        "for x; do :; done",
        "((cd a; ls); ls)",
        "[[ $a =~ ^(x|y)$ && -f <(ls) ]] || ! ls",
        "function f { ls; }; g() ( ls ) >log",
        "local -a a=(1 'b c'\n d) n+=1",
        "cat <<A <<-'B' | wc\n$(ls)\nA\n\t$(\n\tB\nls",
        "echo \"${a:-\"it's\"}\" ${#b[@]} ${c//x/y} $'\\'' $((1 << (2))) a#b",
        "exec 3<>file 4>&- 2>&1; time { ls; } &",
    ] {
        assert!(parses(source), "{source}");
    }
}

#[test]
fn broken_syntax_does_not_parse() {
    for source in
        ["'", "\"", "`", "$(", "${a", "(", ")", "a &&", "a |", "; a", "if a; then b", "a >", "{ a }", "fi"]
    {
        assert!(!parses(source), "{source}");
    }
}

#[test]
fn nesting_of_every_kind_is_bounded() {
    for opener in ["$(", "( ", "{ ", "\"${a:-", "if ", "f() ", "<(", "a=($(", "cat <<A\n$("] {
        let source = opener.repeat(5000);
        let flaw = parse(&source, &mut Budget::new(source.len())).err();
        assert!(matches!(flaw, Some(Unreadable::TooDeep | Unreadable::TooLarge)), "{opener}: {flaw:?}");
    }
}
