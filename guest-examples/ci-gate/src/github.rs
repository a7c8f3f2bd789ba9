//! A commit's workflow runs, from GitHub's REST API.

use std::{cmp::Reverse, collections::BTreeSet, fmt};

use hookcage_sdk::{Error, Result, Value, http, time};
use serde::Deserialize;

/// A search by commit gives at most 1,000 runs.
const PAGES_LIMIT: usize = 10;

pub enum Listing {
    /// The newest run of each workflow, for each event that set it off.
    Runs(Vec<Run>),
    /// GitHub must not be asked again for this long.
    Limited { seconds: u64 },
}

#[derive(Deserialize)]
struct Page {
    workflow_runs: Vec<Run>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Run {
    id: u64,
    workflow_id: Option<u64>,
    event: String,
    name: Option<String>,
    status: Option<String>,
    conclusion: Option<String>,
    html_url: String,
}

impl Run {
    pub fn is_finished(&self) -> bool {
        self.status.as_deref() == Some("completed")
    }

    /// The three conclusions that pass are those that pass a required check.
    pub fn is_red(&self) -> bool {
        self.is_finished() && !matches!(self.conclusion.as_deref(), Some("success" | "neutral" | "skipped"))
    }
}

impl fmt::Display for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = self.name.as_deref().unwrap_or("a workflow");
        let state = self.conclusion.as_deref().or(self.status.as_deref()).unwrap_or("unknown");
        write!(f, "{name:.100}: {state:.30} {:.200}", self.html_url)
    }
}

/// `OWNER/NAME` from an https, ssh or scp-like remote.
pub fn repository(remote: &str, api: &str) -> Option<String> {
    let (authority, path) = match remote.split_once("://") {
        Some((_, rest)) => rest.split_once('/')?,
        None => remote.split_once(':')?,
    };
    let host = authority.rsplit('@').next()?.split(':').next()?.to_ascii_lowercase();
    // The last two are how people name an ssh alias for a second account.
    let on_github = matches!(&*host, "github.com" | "www.github.com" | "ssh.github.com")
        || host.starts_with("github.com-")
        || host.starts_with("github") && !host.contains('.');
    let path = path.trim_matches('/');
    let (owner, name) = path.strip_suffix(".git").unwrap_or(path).split_once('/')?;
    let plain = |part: &str| part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
    // The name of a repository elsewhere is none of github.com's business.
    let fits = !host.is_empty() && (on_github || api != "https://api.github.com");
    (fits && plain(owner) && plain(name)).then(|| format!("{owner}/{name}"))
}

pub fn runs(repository_url: &str, commit: &str) -> Result<Listing> {
    let mut url = format!("{repository_url}/actions/runs?head_sha={commit}&per_page=100");
    let mut runs = Vec::new();
    for _ in 0..PAGES_LIMIT {
        let response = http::get(&url)
            .header("accept", "application/vnd.github+json")
            .header("x-github-api-version", "2022-11-28")
            .header("user-agent", "hookcage-ci-gate")
            .send()?;
        if !response.success() {
            return refusal(&response);
        }
        let page = response.json::<Page>();
        runs.extend(
            page.map_err(|error| Error::new(format!("GitHub's reply lists no runs: {error}")))?.workflow_runs,
        );
        match next_page(&response) {
            Some(next) => next.clone_into(&mut url),
            None => return Ok(Listing::Runs(newest(runs))),
        }
    }
    Err(Error::new("CI was not checked: the list of runs does not end"))
}

fn next_page(response: &http::Response) -> Option<&str> {
    let mut links = response.header("link")?.split('<').filter_map(|link| link.split_once('>'));
    links.find(|(_, about)| about.contains("rel=\"next\"")).map(|(url, _)| url)
}

/// A run that was cancelled in favour of a newer one says nothing about the commit.
fn newest(mut runs: Vec<Run>) -> Vec<Run> {
    runs.sort_by_key(|run| Reverse(run.id));
    let mut seen = BTreeSet::new();
    runs.retain(|run| run.workflow_id.is_none_or(|workflow| seen.insert((workflow, run.event.clone()))));
    runs
}

fn refusal(response: &http::Response) -> Result<Listing> {
    let number = |name| response.header(name)?.trim().parse::<u64>().ok();
    let body: Value = response.json().unwrap_or_default();
    let (status, message) = (response.status, body["message"].as_str().unwrap_or("no message"));
    let reset = number("x-ratelimit-reset").filter(|_| number("x-ratelimit-remaining") == Some(0));
    let reset = reset.map(|at| at.saturating_sub(time::now().as_secs()));
    let unstated = (status == 429 || message.contains("rate limit")).then_some(60);
    let hint = match (status, number("retry-after").max(reset).or(unstated)) {
        // No limit lasts longer than an hour, whatever the two clocks say.
        (403 | 429, Some(seconds)) => return Ok(Listing::Limited { seconds: seconds.clamp(1, 3600) }),
        (401 | 403 | 404, _) => "; a private repository needs a token that may read Actions, in `grant.http`",
        _ => "",
    };
    Err(Error::new(format!("CI was not checked: GitHub answered {status} ({message:.200}){hint}")))
}
