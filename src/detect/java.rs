//! Finds the tests of a Maven or Gradle build, and its formatter.

use super::{folder::Folder, found::Found};
use crate::{config::variables, platform::process::is_installed};

pub const MANIFESTS: &str = "pom.xml build.gradle build.gradle.kts settings.gradle settings.gradle.kts";

const GRADLE_SETTINGS: &str = "settings.gradle settings.gradle.kts";

pub fn detect(folder: &Folder<'_>, found: &mut Found) {
    if !folder.has_any(MANIFESTS) {
        return;
    }
    if !is_installed("java") && variables::plain("JAVA_HOME").is_none() {
        return found.missing("java", "its tests are not run", "Install it");
    }
    let mut above = folder.upward().skip(1);
    let is_gradle = !folder.has("pom.xml") || folder.has("gradlew") && !folder.has("mvnw");
    if is_gradle && (folder.has_any(GRADLE_SETTINGS) || !above.any(|outer| outer.has_any(GRADLE_SETTINGS))) {
        found.test("gradle", &format!("{} test --console=plain", wrapper(folder, "gradlew", "gradle")));
    } else if !is_gradle && !above.any(|outer| has_module(&outer, folder)) {
        found.test("maven", &format!("{} -B test", wrapper(folder, "mvnw", "mvn")));
    }
    let build = String::from_iter(MANIFESTS.split(' ').map(|name| folder.text(name)));
    let build = build.to_lowercase().replace('-', "");
    if build.contains("palantirjavaformat") {
        found.formatter("palantir", "palantir-java-format --palantir --replace");
    } else if build.contains("googlejavaformat") || build.contains("fmtmavenplugin") {
        let style = if build.contains("aosp") { "--aosp" } else { "" };
        found.formatter("java", &format!("google-java-format {style} --replace"));
    } else if build.contains("spotless") {
        found.note("Spotless formats a whole build at once, so it does not run on each edit.");
    }
}

fn has_module(outer: &Folder<'_>, inner: &Folder<'_>) -> bool {
    let pom = outer.text("pom.xml");
    let mut listed = pom.split("<module>").skip(1).filter_map(|rest| rest.split('<').next());
    listed.any(|path| outer.dir.join(path.trim().trim_end_matches("pom.xml")) == inner.dir)
}

/// Returns the project's wrapper script, which pins the tool's version, or else the tool's own name.
fn wrapper(folder: &Folder<'_>, script: &str, tool: &str) -> String {
    let Some(outer) = folder.upward().find(|outer| outer.has(script)) else { return tool.to_owned() };
    let path = folder.path_to(&outer, script);
    let path = if path.contains('/') { path } else { format!("./{path}") };
    // A wrapper that was committed from Windows is not executable.
    if outer.has_program(script) { path } else { format!("sh {path}") }
}
