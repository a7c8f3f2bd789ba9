//! The rollout guide's configs do what it says.

use super::*;

const GUIDE: &str = include_str!("../../../docs/rollout.md");

#[test]
#[ignore = "needs bubblewrap"]
fn the_draft_only_logs_and_holds_once_its_two_monitor_lines_are_gone() {
    let mut blocks = GUIDE.split("```toml\n").skip(1).map(|rest| rest.split("```").next().unwrap());
    let (draft, policy) = (blocks.next().unwrap(), blocks.next().unwrap());
    let mut fixture = machine("version = 1");
    let mut deploy = |config: &str| {
        fixture.write("policy.toml", config);
        fixture.run(&["lint", "--managed", "policy.toml"]).expect(0);
        fixture.managed(config);
        fixture.run(&["trust", "--managed", "--yes"]).expect(0);
        let decisions = ["terraform destroy", "git push --force"].map(|line| adapt(&fixture, &[], line).0);
        (decisions, fixture.run(&["log", "--since", "7d", "--outcome", "held"]).expect(0).stdout)
    };

    let (decisions, log) = deploy(draft);
    assert_eq!(decisions, ["", ""]);
    assert_eq!(log.matches("ignored").count(), 3, "{log}");
    assert_has(&log, "terraform destroy");

    let enforced = Vec::from_iter(draft.lines().filter(|line| !line.contains("\"monitor\"")));
    assert_eq!(deploy(&format!("{}\n{policy}", enforced.join("\n"))).0, ["deny", "ask"]);
}
