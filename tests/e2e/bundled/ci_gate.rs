use super::*;

/// A real repository with one commit, whose GitHub is `github`. Gives the commit's id too.
fn repository(github: &Web) -> (Fixture, String) {
    let Web { host, url, .. } = github;
    let http = format!("{{ hosts = ['{host}'], tokens = {{ '{host}' = 'CI_TOKEN' }} }}");
    let grant = format!("grant = {{ read = true, state = true, http = {http} }}");
    let mut fixture =
        machine("ci-gate", &format!("timeout = '1m'\nconfig = {{ api_url = '{url}' }}\n{grant}"));
    fixture.env("CI_TOKEN", "fake-token-0123");
    let script = "git init -q && git remote add origin git@git.example:acme/app.git && \
        git -c user.name=Dev -c user.email=dev@example.com commit -q --allow-empty -m One && \
        git pack-refs --all && git rev-parse HEAD";
    let commit = Run::of(fixture.program("sh").args(["-c", script]), "").expect(0).stdout;
    (fixture, commit.trim().to_owned())
}

fn page(name: &str, conclusion: &str) -> Response {
    Response::json(
        &json!({ "workflow_runs": [{ "name": name, "status": "completed", "conclusion": conclusion }] }),
    )
}

#[test]
fn a_red_run_on_a_later_page_sends_the_model_back_until_it_is_green() {
    let conclusions = std::sync::Mutex::new(vec!["success", "failure"]);
    let github = Web::start(move |request| match request.path.as_str() {
        "/more" => page("Lint", conclusions.lock().unwrap().pop().unwrap()),
        _ => page("Build", "success")
            .header("link", &format!("<http://{}/more>; rel=\"next\"", request.headers["host"])),
    });
    let (mut fixture, commit) = repository(&github);
    let objections = objections(&play(&mut fixture, Vec::new()).0);
    assert_eq!(objections.len(), 1);
    assert_has(&objections[0], "Lint: failure");
    let first = &github.requests()[0];
    assert_eq!(first.path, format!("/repos/acme/app/actions/runs?head_sha={commit}&per_page=100"));
    assert_eq!(first.headers["authorization"], "Bearer fake-token-0123");
    assert_has(&first.headers["user-agent"], "hookcage");
}

#[test]
fn a_rate_limit_is_heeded_by_later_processes() {
    let github = Web::start(|_| Response::new(429, "{}").header("retry-after", "3000"));
    let (fixture, _) = repository(&github);
    assert_has(fixture.call("stop", json!({})), "could not be checked");
    assert_eq!(fixture.call("stop", json!({}))["calls"][0]["failure"], "error");
    assert_eq!(github.requests().len(), 1);
}

#[test]
fn a_commit_that_was_just_pushed_waits_for_its_first_run_and_an_unpushed_one_does_not() {
    let looks = std::sync::atomic::AtomicUsize::new(0);
    let github = Web::start(move |_| match looks.fetch_add(1, std::sync::atomic::Ordering::Relaxed) {
        0 | 1 => Response::json(&json!({ "workflow_runs": [] })),
        _ => page("Build", "failure"),
    });
    let (fixture, _) = repository(&github);
    fixture.write(".github/workflows/ci.yml", "on: [push]\n");
    assert_eq!(fixture.call("stop", json!({}))["calls"][0]["answer"], "allow");
    let push = "git init -q --bare ../remote && git config remote.origin.pushurl ../remote && git push -q origin HEAD";
    Run::of(fixture.program("sh").args(["-c", push]), "").expect(0);
    assert_has(fixture.call("stop", json!({})), "Build: failure");
    assert_eq!(github.requests().len(), 3);
}

#[test]
fn in_a_linked_worktree_it_asks_about_that_worktree_s_commit() {
    let github = Web::start(|_| page("Build", "failure"));
    let (mut fixture, _) = repository(&github);
    let script = "git worktree add -q -b side ../side && cd ../side && \
        git -c user.name=Dev -c user.email=dev@example.com commit -q --allow-empty -m Two && git rev-parse HEAD";
    let commit = Run::of(fixture.program("sh").args(["-c", script]), "").expect(0).stdout;
    fixture.project = fixture.root.join("side");
    assert_has(fixture.call("stop", json!({})), "Build: failure");
    assert_has(&github.requests()[0].path, commit.trim());
}
