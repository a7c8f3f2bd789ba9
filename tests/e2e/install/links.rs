//! A config or a lock that is a link stays one, and files keep who may read them.

use std::{
    fs,
    os::unix::fs::{PermissionsExt, symlink},
    path::Path,
};

use super::*;

fn mode(path: &Path) -> u32 {
    fs::metadata(path).unwrap().permissions().mode() & 0o777
}

#[test]
fn a_linked_config_and_lock_outlast_add_update_and_remove_with_their_modes() {
    for is_dangling in [false, true] {
        let fixture = Fixture::new();
        let names = ["hookcage.toml", "hookcage.lock"];
        let real = |name| fixture.root.join("dotfiles").join(name);
        for name in names {
            symlink(Path::new("../dotfiles").join(name), fixture.home.join(name)).unwrap();
            if !is_dangling {
                fixture.write(real(name), "version = 1\n");
                fs::set_permissions(real(name), fs::Permissions::from_mode(0o660)).unwrap();
            }
        }
        let commands: [(&[&str], &str); 3] =
            [(&["add", "a.wasm"], "1.0"), (&["update"], "2.0"), (&["remove", "my-hook"], "3.0")];
        for (args, version) in commands {
            fixture.write("a.wasm", plain(version));
            Run::of(&mut fixture.after("umask 077", &[args, &["--user", "--yes"]].concat()), "").expect(0);
            for name in names {
                assert!(fixture.home.join(name).is_symlink(), "{name} after {args:?}");
                assert_eq!(fixture.read(real(name)).contains("my-hook"), args[0] != "remove");
                assert_eq!(mode(&real(name)), if is_dangling { 0o600 } else { 0o660 });
            }
        }
        assert_eq!(files_below(&fixture.root.join("dotfiles")).len(), 2);
    }
}

#[test]
fn add_does_not_end_the_hooks_of_a_config_whose_link_is_broken() {
    let fixture = Fixture::new();
    let real = fixture.write("../dotfiles/mine.toml", "version = 1\n");
    symlink(&real, fixture.home.join("hookcage.toml")).unwrap();
    fixture.write("a.wasm", plain("1.0"));
    fixture.run(&["add", "a.wasm", "--user", "--yes"]).expect(0);
    fs::remove_file(&real).unwrap();
    let refused = fixture.run(&["add", "a.wasm", "--name", "more", "--user", "--yes"]).expect(2);
    assert_has(refused.stderr, "mend the link");
    assert_eq!(running(&fixture), json!(["1.0"]));
}

#[test]
fn a_project_s_link_cannot_make_add_create_a_file_elsewhere() {
    let fixture = Fixture::new();
    symlink("../elsewhere", fixture.project.join("hookcage.toml")).unwrap();
    fixture.write("a.wasm", plain("1.0"));
    assert_has(fixture.run(&["add", "a.wasm", "--yes"]).expect(2).stderr, "mend the link");
    assert!(!fixture.root.join("elsewhere").exists());
}

#[test]
fn only_the_user_can_read_our_copies_of_their_files() {
    let (fixture, mark) = (Fixture::new(), "a-private-word");
    fixture.config(format!("tools.deny = ['{mark}']\n"));
    fixture.write("hookcage.toml", format!("tools.deny = ['{mark}']\n"));
    fixture.write("../.claude/settings.json", json!({ "env": { "TOKEN": mark } }).to_string());
    for args in [&["setup", "claude"][..], &["trust", "--yes"], &["call", "stop"]] {
        Run::of(&mut fixture.after("umask 0", args), "").expect(0);
    }
    for store in ["setup", "last-good", "trust", "cache/parsed"].map(|name| fixture.home.join(name)) {
        let copies = files_below(&store);
        assert!(copies.iter().any(|copy| fixture.read(copy).contains(mark)), "{store:?}");
        assert!(mode(&store) == 0o700 && copies.iter().all(|copy| mode(copy) == 0o600), "{store:?}");
    }
}
