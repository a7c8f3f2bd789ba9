//! The commands here and in `data/` are only read. Never run them.

use hookcage_sdk::{Value, serde_json};

use super::*;

fn concern(command: &str) -> Option<String> {
    Settings::default().concern(command, &Place::new("/home/dev", "/home/dev/project", "/home/dev/project"))
}

fn rows() -> Vec<(String, bool)> {
    let sets = [
        include_str!("../data/given.jsonl"),
        include_str!("../data/own.jsonl"),
        include_str!("../data/kinds.jsonl"),
        include_str!("../data/variants.jsonl"),
    ];
    let rows = sets.into_iter().flat_map(str::lines).map(|line| serde_json::from_str::<Value>(line).unwrap());
    let rows = rows.filter(|row| row["hook"] != "protect-paths");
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

#[test]
fn a_path_is_judged_by_where_its_links_lead() {
    let aliases = [
        ("/home/dev", "/real/dev"),
        ("/tmp/work", "/real/dev/project"),
        ("/real/dev/project/build", "/real/dev/Documents"),
        ("/home/dev/project/src", "/tmp/scratch"),
        ("/real/dev/project/docs", "/real/dev/project/tests"),
        ("/real/dev/.bashrc", "/real/dev/dotfiles/bashrc"),
        ("/real/dev/.claude", "/tmp/moved"),
    ];
    let aliases = aliases.iter().filter_map(|(path, target)| Alias::new(path, target)).collect();
    let place = Place { aliases, ..Place::new("/real/dev", "/real/dev/project", "/real/dev/project") };
    for (command, stops) in [
        ("rm -rf build/", true),
        ("rm -rf build/*", true),
        ("cd build && rm -rf out.d", true),
        ("rm -rf build/../Music", true),
        ("rm -rf /tmp/work/", true),
        ("rm -rf /tmp/work/.git", true),
        ("git -C /tmp/work reset --hard", true),
        ("rm -rf /home/dev/", true),
        ("echo > ~/.bashrc", true),
        ("rm -rf ~/.claude/projects", true),
        ("rm -rf build docs /tmp/work", false),
        ("rm -rf /home/dev/project/dist /home/dev/project/a.txt /home/dev/.cache/pip", false),
        ("rm -rf /home/dev/project/src/old", false),
        ("chmod -R u+w /home/dev/project/", false),
    ] {
        let concern = Settings::default().concern(command, &place);
        assert_eq!(concern.is_some(), stops, "{command}: {concern:?}");
    }
}

#[test]
fn whatever_would_run_typed_commands_is_held() {
    let held = "bash;bash --norc;/bin/zsh -il;sh -s;bash -;bash +o history;env bash;env - TERM=dumb sh;exec zsh;\
        exec $SHELL -l;sudo -i;sudo -u app --shell;sudo su -;doas -s;su app;cd /tmp && bash;bash -c bash;eval sh;\
        cat | sh;bash | tee log;bash 2>&1;true | sh </dev/tty;timeout 60 bash;script -q /dev/null;chroot /mnt;\
        unshare -r;busybox sh;python3;python -u -;python -i a.py;python -ic 'import a';python -m asyncio;\
        python -m pdb a.py;uv run python;node;node -i -e 1;deno;deno repl;perl;php -a;irb -r json;tcsh;pwsh -NoLogo;\
        ssh box;ssh -t box bash;docker exec -it web sh;docker run --rm -it ubuntu:24.04;docker compose exec web sh;\
        docker run -it --entrypoint sh app;kubectl exec -it web -- bash;nix-shell -p jq;poetry shell;tmux;\
        bundle exec rails c;python manage.py shell;psql app;mysql -uroot -psecret app;sqlite3 app.db;redis-cli -n 1";
    let passed = "bash a.sh;bash -c ls;bash -ic ls;bash +x a.sh;bash --version;bash --help;bash -n a.sh;echo ls | bash;\
        bash < a.sh;bash </dev/null;bash <<< ls;bash <<E\nls\nE;head -1 a.sh | sh;which bash;command -v zsh;echo bash;\
        $SHELL -c ls;sudo -l;sudo -i ls;env;flock -n 9;su app -c ls;python3 a.py;python -V;python -VV;python -c 1;\
        python -m venv v;python -m pytest -h;node -v;node --test;node -p 1;node a.js;npx tsx --version;bun;perl -v;\
        perl -pi -e 1 a;ruby -v;php -m;php -i;lua a.lua;lua -v;R --version;pwsh -c ls;ssh box ls;ssh -V;\
        ssh -T git@github.com;ssh -NL 80:a:80 box;docker run -dit ubuntu bash;docker run -it app;docker exec web ls;\
        nix-shell --run ls;nix develop -c ls;tmux ls;tmux new -d -s a;screen -ls;python manage.py shell -c 1;cat;\
        cat > notes;xargs rm;psql -l;psql -c 'select 1';psql -f a.sql;psql app_test;mysql -Ne 'select 1';\
        sqlite3 app.db .tables;redis-cli ping;redis-cli --scan";
    let rows = |list: &'static str, stops| list.split(';').map(move |command| (command.to_owned(), stops));
    assert_judged_right(rows(held, true).chain(rows(passed, false)));
    assert!(concern("while true; do bash; done").is_some_and(|why| why.contains("interactive shell")));
}
