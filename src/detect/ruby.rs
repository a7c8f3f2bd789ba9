//! Finds RSpec, the tests of Rails or Rake, and RuboCop or Standard.

use super::{folder::Folder, found::Found};
use crate::platform::process::is_installed;

pub const MANIFESTS: &str = "Gemfile Rakefile .rspec";

pub fn detect(folder: &Folder<'_>, found: &mut Found) {
    let bundle = folder.upward().find(|outer| outer.has("Gemfile"));
    // A gem's development tools are often listed only in its gemspec, which the lock file repeats.
    let gems = bundle.map(|outer| outer.text("Gemfile") + &outer.text("Gemfile.lock")).unwrap_or_default();
    let has_gem = |gem: &str| {
        let code = gems.lines().filter_map(|line| line.split('#').next());
        code.flat_map(|line| line.split([' ', '\'', '"']))
            .any(|word| word.strip_prefix(gem).is_some_and(|rest| rest.is_empty() || rest.starts_with('-')))
    };
    let launch = |gem: &str, line: &str| {
        let program = line.split(' ').next().unwrap_or(line);
        let is_bundled = bundle.is_some() && (has_gem(gem) || !is_installed(program));
        if is_bundled { format!("bundle exec {line}") } else { line.to_owned() }
    };
    let has_files = |is_wanted: fn(&str) -> bool| !folder.own_files(MANIFESTS, is_wanted).is_empty();
    let has_unit_tests =
        has_files(|name| name.ends_with("_test.rb") || name.starts_with("test_") && name.ends_with(".rb"));
    let rakefile = folder.text("Rakefile");
    if folder.has(".rspec") || folder.has_any(MANIFESTS) && has_files(|name| name.ends_with("_spec.rb")) {
        found.test("rspec", &launch("rspec", "rspec"));
    } else if has_unit_tests && folder.has_program("bin/rails") && is_installed("ruby") {
        found.test("rails", "bin/rails test");
    } else if ["TestTask", "task :test", "task test:"].iter().any(|task| rakefile.contains(task)) {
        found.test("rake", &launch("rake", "rake test"));
    }
    let is_configured = |name| folder.upward().any(|outer| outer.has(name));
    let uses_rubocop = is_configured(".rubocop.yml");
    if is_configured(".standard.yml") || has_gem("standard") && !uses_rubocop {
        found.formatter(
            "standard",
            &launch("standard", "standardrb --fix --fail-level=fatal --force-exclusion"),
        );
    } else if uses_rubocop || has_gem("rubocop") {
        // An offence that cannot be corrected must not make the corrections of the others count as a failure.
        let line = "rubocop --fix-layout --fail-level=fatal --force-exclusion";
        found.formatter("rubocop", &launch("rubocop", line));
    }
}
