//! The current commit and the remote, from the files of `.git`.

use hookcage_sdk::{Error, Result, workspace};

pub struct Head {
    pub commit: String,
    /// `None` if HEAD is detached.
    pub branch: Option<String>,
}

/// `None` outside a repository, and before its first commit.
pub fn head() -> Result<Option<Head>> {
    let Some(head) = workspace::read_text(".git/HEAD")? else {
        return match workspace::read(".git") {
            Ok(_) => Err(unchecked("a submodule keeps its refs outside the workspace")),
            Err(_) => Ok(None),
        };
    };
    let branch = head.trim().strip_prefix("ref: refs/heads/");
    let commit = match branch {
        Some(".invalid") => return Err(unchecked("the refs are in the reftable format")),
        Some(branch) => tip(&format!("refs/heads/{branch}"))?,
        None => Some(head.trim().to_owned()),
    };
    let is_id = |id: &str| matches!(id.len(), 40 | 64) && id.bytes().all(|byte| byte.is_ascii_hexdigit());
    match commit {
        Some(commit) if !is_id(&commit) => Err(unchecked("HEAD leads to no commit id")),
        commit => Ok(commit.map(|commit| Head { commit, branch: branch.map(str::to_owned) })),
    }
}

fn unchecked(why: &str) -> Error {
    Error::new(format!("CI was not checked: {why}"))
}

/// A loose ref is newer than a packed one of the same name.
fn tip(name: &str) -> Result<Option<String>> {
    if let Some(loose) = workspace::read_text(&format!(".git/{name}"))? {
        return Ok(Some(loose.trim().to_owned()));
    }
    let packed = workspace::read_text(".git/packed-refs")?.unwrap_or_default();
    Ok(packed.lines().find_map(|line| line.strip_suffix(name)?.strip_suffix(' ')).map(str::to_owned))
}

pub struct Remote {
    pub name: String,
    pub url: Option<String>,
    /// The name that the current branch has there, if the config gives one.
    upstream: Option<String>,
}

/// The remote that the branch is pushed to, or else `origin`, or else the first.
pub fn remote(branch: Option<&str>) -> Result<Remote> {
    let text = workspace::read_text(".git/config")?.unwrap_or_default();
    let settings = settings(&text);
    let get = |section: &str, name: &str, key: &str| {
        let found = settings.iter().rfind(|setting| setting.is(section, key) && setting.name == name);
        found.map(|setting| setting.value)
    };
    let of_branch = |key| get("branch", branch?, key);
    let first = settings.iter().find(|setting| setting.is("remote", "url")).map(|setting| setting.name);
    let names = [
        of_branch("pushRemote"),
        get("remote", "", "pushDefault"),
        of_branch("remote"),
        Some("origin"),
        first,
    ];
    let name =
        names.into_iter().flatten().find(|name| get("remote", name, "url").is_some()).unwrap_or("origin");
    Ok(Remote {
        name: name.to_owned(),
        url: get("remote", name, "url").map(str::to_owned),
        upstream: of_branch("merge").and_then(|name| name.strip_prefix("refs/heads/")).map(str::to_owned),
    })
}

pub struct Push {
    /// The Unix time of the push or the fetch, if the reflog has it.
    pub time: Option<u64>,
}

/// `None` unless the commit is the tip of its branch on the remote. Only a tip sets off a workflow.
pub fn push_of(head: &Head, remote: &Remote) -> Result<Option<Push>> {
    for branch in [&head.branch, &remote.upstream].into_iter().flatten() {
        let name = format!("refs/remotes/{}/{branch}", remote.name);
        if tip(&name)?.as_ref() == Some(&head.commit) {
            let reflog = workspace::read_text(&format!(".git/logs/{name}"))?.unwrap_or_default();
            return Ok(Some(Push { time: last_update(&reflog, &head.commit) }));
        }
    }
    Ok(None)
}

/// Each line of a reflog is `OLD NEW NAME <EMAIL> TIME ZONE`, and then a tab and a message.
fn last_update(reflog: &str, commit: &str) -> Option<u64> {
    let fields: Vec<&str> = reflog.lines().next_back()?.split('\t').next()?.split(' ').collect();
    match fields[..] {
        [_, new, .., time, _] if new == commit => time.parse().ok(),
        _ => None,
    }
}

/// `key = value` under `[section "name"]`.
struct Setting<'a> {
    section: &'a str,
    name: &'a str,
    key: &'a str,
    value: &'a str,
}

impl Setting<'_> {
    fn is(&self, section: &str, key: &str) -> bool {
        self.section.eq_ignore_ascii_case(section) && self.key.eq_ignore_ascii_case(key)
    }
}

fn settings(text: &str) -> Vec<Setting<'_>> {
    let (mut settings, mut section, mut name) = (Vec::new(), "", "");
    for line in text.lines().map(str::trim) {
        if let Some((header, _)) = line.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
            (section, name) = header.split_once(' ').unwrap_or((header, ""));
            name = name.trim().trim_matches('"');
        } else if let Some((key, value)) = line.split_once('=') {
            let value = value.split(['#', ';']).next().unwrap_or_default().trim().trim_matches('"');
            settings.push(Setting { section, name, key: key.trim(), value });
        }
    }
    settings
}
