//! The commands here and in `data/` are only read. Never run them.

use hookcage_sdk::{Value, serde_json};

use super::*;

fn concern(command: &str) -> Option<String> {
    Settings::default().concern(command, &Place::new("/home/dev", "/home/dev/project", "/home/dev/project"))
}

fn rows() -> Vec<(String, bool)> {
    let lines = include_str!("../data/given.jsonl").lines().chain(include_str!("../data/own.jsonl").lines());
    let rows = lines.map(|line| serde_json::from_str::<Value>(line).unwrap());
    rows.map(|row| (row["command"].as_str().unwrap().to_owned(), row["expect"] == "stop")).collect()
}

fn assert_judged_right(rows: impl IntoIterator<Item = (String, bool)>) {
    let wrong = rows.into_iter().filter(|(command, stops)| concern(command).is_some() != *stops);
    let wrong: Vec<_> = wrong.map(|(command, _)| format!("{command:?}: {:?}", concern(&command))).collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn every_row_is_judged_right() {
    assert_judged_right(rows());
}

#[test]
fn wrapping_a_command_does_not_change_the_verdict() {
    let wrappers: [fn(&str) -> String; 4] = [
        |command| format!("sudo -E env A=1 bash -lc '{}'", command.replace('\'', r"'\''")),
        |command| format!("sh <<'OUTER'\n{command}\nOUTER"),
        |command| format!("if true; then\n{command}\nfi | tail -n 3"),
        |command| format!("main() {{\n{command}\n}}\nresult=$(main)"),
    ];
    for wrap in wrappers {
        assert_judged_right(rows().into_iter().map(|(command, stops)| (wrap(&command), stops)));
    }
}

#[test]
fn any_command_passes_when_it_is_only_quoted() {
    assert_judged_right(rows().into_iter().flat_map(|(command, _)| {
        let message = format!("git commit -m '{}'", command.replace('\'', r"'\''"));
        [(message, false), (format!("cat > notes.md <<'OUTER'\n{command}\nOUTER"), false)]
    }));
}

#[test]
fn a_mangled_command_never_panics_and_its_reason_is_short() {
    let splinters = ["é", "\\", "'", "\"", "`", "$(", "${", "((", "{", "%", "\n", "<<", "=", "-", " ", "["];
    for (command, _) in rows() {
        for (at, _) in command.char_indices() {
            let (head, tail) = command.split_at(at);
            for mangled in
                [head.to_owned(), [head, "é", tail].concat(), [head, splinters[at % 16], tail].concat()]
            {
                assert!(concern(&mangled).is_none_or(|reason| reason.len() < 1000), "{mangled}");
            }
        }
    }
}

#[test]
fn a_project_in_the_temporary_folder_is_still_guarded() {
    let place = Place::new("/tmp/a", "/tmp/a/project", "/tmp/a/project");
    for command in ["rm -rf .", "rm -rf ../notes", "git reset --hard"] {
        assert!(Settings::default().concern(command, &place).is_some(), "{command}");
    }
}

#[test]
fn starting_in_the_home_folder_does_not_make_it_a_project() {
    let place = Place::new("/home/dev", "/home/dev", "/home/dev");
    assert!(Settings::default().concern("rm -rf Pictures", &place).is_some());
}
