use super::*;

const KEYS: &str = "timeout = '1m'\ngrant = { read = true, state = true }";

#[test]
fn the_model_is_sent_back_until_both_lists_are_done() {
    let mut fixture = machine("todo-gate", KEYS);
    fixture.write("TODO.md", "- [ ] Ship it\n");
    let todo = |status| call("dev__todo", json!({ "todos": [{ "text": "Write docs", "status": status }] }));
    let replies = vec![
        todo("pending"),
        say("Done?"),
        write("TODO.md", "- [x] Ship it\n"),
        say("Now?"),
        todo("completed"),
    ];
    let objections = objections(&play(&mut fixture, replies).0);
    assert_eq!(objections.len(), 2);
    assert_has(&objections[0], r"- Write docs\n- Ship it (TODO.md)");
    assert_lacks(&objections[1], "Ship it");
}

#[test]
fn the_list_is_read_however_it_was_saved() {
    let text = "# Plan\n* [X] closed\n  + [ ] café\n```\n- [ ] fenced\n```\n1. [ ] last";
    let utf16 = |unit: fn(u16) -> [u8; 2]| format!("\u{feff}{text}").encode_utf16().flat_map(unit).collect();
    let saved: [Vec<u8>; 5] = [
        text.into(),
        format!("\u{feff}{}\r\n", text.replace('\n', "\r\n")).into(),
        text.replace('\n', "\r").into(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
    ];
    let fixture = machine("todo-gate", KEYS);
    // People keep it out of git, too.
    fixture.write(".gitignore", "TODO.md\n");
    for bytes in saved {
        fixture.write("TODO.md", bytes);
        let outcome = fixture.call("post_compact", json!({}));
        assert_has(outcome["messages"][0].as_str().unwrap(), r#"open:\n- café (TODO.md)\n- last (TODO.md)""#);
    }
}
