//! Implements `World` with a case's fixtures. It does no real I/O, and it records the hook's effects.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::{Mutex, MutexGuard},
    time::Duration,
};

use async_trait::async_trait;
use tokio::time::Instant;

use crate::{
    pipeline::test_job::WORKSPACE,
    services::{
        fixtures::{Background, CommandResult, File, Fixtures, OTHERS, Transcript},
        refusal::{Refusal, Reply},
        status::{
            listed::{self, Listing, Repository, State, States},
            report::{Query, Question, Report, no_repository},
        },
        transcript,
        world::{
            Changed, Direction, Entries, Identity, Output, Page, Progress, Request, Response, Scope, World,
        },
    },
    types::{
        action::normalize,
        digest,
        grant::{CommandGrant, HttpGrant},
        grant_kind::GrantKind,
        mutex::locked,
        pattern::PathPattern,
        text::{self, ShowPath},
    },
};

/// The most effects or missing fixtures recorded for one step. It is enough for any ordinary case, and it
/// bounds the memory used by a hook that loops.
const EFFECTS_LIMIT: usize = 1000;

#[derive(Default)]
pub struct StandIns(Mutex<StandInState>);

#[derive(Default)]
pub struct StandInState {
    pub given: Fixtures,
    pub effects: Vec<String>,
    /// What the hook requested that the case has no fixture for.
    pub missed: Vec<String>,
    /// The background commands by name. Each has its end time, its output, and the workspace revision at its
    /// end, which is recorded by the first step that starts after that time.
    started: BTreeMap<String, (Instant, Output, Option<String>)>,
}

impl StandIns {
    pub fn state(&self) -> MutexGuard<'_, StandInState> {
        locked(&self.0)
    }

    fn check_grant(&self, grant: GrantKind) -> Reply<MutexGuard<'_, StandInState>> {
        let state = self.state();
        if state.given.ungranted.contains(&grant) {
            Err(Refusal::not_granted(grant))
        } else if state.given.broken.contains(&grant) {
            Err(Refusal::Failed(format!("{grant} is out of order")))
        } else {
            Ok(state)
        }
    }
}

/// Removes and returns the first item. The last item is never removed, so it repeats.
fn next<T: Clone>(list: &mut Vec<T>) -> Option<T> {
    if list.len() > 1 { Some(list.remove(0)) } else { list.first().cloned() }
}

impl StandInState {
    /// Adds a step's fixtures. Background commands that have already ended keep the current revision, because
    /// they ended before these fixtures changed any file.
    pub fn add_fixtures(&mut self, given: &Fixtures) {
        if !self.started.is_empty() {
            let (now, current) = (Instant::now(), self.revision());
            for (_, _, revision) in self.started.values_mut().filter(|(end, ..)| *end <= now) {
                revision.get_or_insert_with(|| current.clone());
            }
        }
        self.given.add(given);
    }

    fn record_effect(&mut self, effect: &str) {
        if self.effects.len() < EFFECTS_LIMIT {
            self.effects.push(text::clip(effect.trim_end(), text::HOOK_TEXT_LIMIT).into_owned());
        }
    }

    fn record_missing(&mut self, what: String) {
        if self.missed.len() < EFFECTS_LIMIT && !self.missed.contains(&what) {
            self.missed.push(what);
        }
    }

    fn key_for(&mut self, name: &str) -> Reply<String> {
        let key = [name, OTHERS].into_iter().find(|key| self.given.commands.contains_key(*key));
        key.map(str::to_owned).ok_or_else(|| {
            self.record_missing(format!("the command `{name}`"));
            Refusal::not_granted(format!("the command `{name}`; the case does not give it"))
        })
    }

    /// Records a run of the command, and returns its duration and output from the fixtures.
    fn command(&mut self, verb: &str, name: &str, command: &CommandGrant) -> Reply<(Duration, Output)> {
        let key = self.key_for(name)?;
        let paths =
            command.files.iter().map(|path| path.trim_start_matches(WORKSPACE).trim_start_matches('/'));
        self.record_effect(&[verb, name].into_iter().chain(paths).collect::<Vec<_>>().join(" "));
        let result = self.given.commands.get_mut(&key).and_then(|runs| next(&mut runs.0));
        let CommandResult { status, stdout, stderr, takes, error } = result.unwrap_or_default();
        let output = Output { status: Some(status).filter(|status| *status >= 0), stdout, stderr };
        error.map_or(Ok((takes.map_or(Duration::ZERO, |takes| takes.0), output)), |error| {
            Err(Refusal::Failed(error))
        })
    }

    fn file(&mut self, path: &Path) -> Reply<Vec<u8>> {
        let file = self.given.files.get(&*path.to_string_lossy()).or(self.given.files.get(OTHERS));
        let bytes = file.and_then(|file| file.bytes());
        if matches!(file, None | Some(File::There(true))) {
            self.record_missing(format!("the file {}", path.shown()));
        }
        bytes.ok_or_else(|| Refusal::no_file(path))
    }

    fn status(&mut self, query: &Query) -> Reply<Report> {
        let recorded = &mut self.given.status_replies;
        if let Some(first) = recorded.iter().position(|one| one.query == *query) {
            let is_last = recorded[first + 1..].iter().all(|one| one.query != *query);
            return if is_last { recorded[first].reply.clone() } else { recorded.remove(first).reply };
        }
        if normalize(&Path::new(WORKSPACE).join(&query.path)).strip_prefix(WORKSPACE).is_err() {
            return Err(Refusal::not_granted(format!("`{}` leads out of the workspace", query.path.shown())));
        }
        let files =
            self.given.files.iter().filter(|(path, file)| *path != OTHERS && **file != File::There(false));
        let mut listing: Listing =
            files.map(|(path, _)| (path.clone(), States(vec![State::Committed]))).collect();
        match &self.given.status {
            Some(Repository::Listed(listed)) => listing.extend(listed.clone()),
            Some(Repository::There(false)) if query.question != Question::Kind => return Err(no_repository()),
            Some(Repository::There(_)) => {}
            None => {
                self.record_missing("the status of the workspace".to_owned());
                return Err(no_repository());
            }
        }
        Ok(listed::report(WORKSPACE, &listing, query))
    }

    fn revision(&self) -> String {
        let of_files = || digest::key(&[&serde_json::to_vec(&self.given.files).unwrap_or_default()]);
        self.given.revision.clone().unwrap_or_else(of_files)
    }
}

#[async_trait]
impl World for StandIns {
    async fn open_state(&self, scope: Scope) -> Reply<Entries> {
        Ok(self.check_grant(GrantKind::State)?.given.state.get(&scope).cloned().unwrap_or_default())
    }

    async fn save_state(&self, changed: Changed) -> Reply<()> {
        self.state().given.state.extend(changed);
        Ok(())
    }

    async fn locate(&self, path: &Path) -> Reply<PathBuf> {
        Ok(self.state().given.links.get(&*path.to_string_lossy()).map_or(path.to_owned(), PathBuf::from))
    }

    async fn read(&self, path: &Path) -> Reply<Vec<u8>> {
        self.check_grant(GrantKind::Read)?.file(path)
    }

    async fn find(&self, glob: &PathPattern) -> Reply<Vec<String>> {
        let state = self.check_grant(GrantKind::Read)?;
        let named = state.given.files.iter().filter(|(path, file)| *path != OTHERS && file.bytes().is_some());
        // Compiling the glob takes longer than the rest of the call, so it is done only if there is a path to
        // match.
        let matcher = std::cell::LazyCell::new(|| glob.compile().map(|glob| glob.compile_matcher()));
        let paths = named.map(|(path, _)| path.clone());
        Ok(paths.filter(|path| matcher.as_ref().is_ok_and(|matcher| matcher.is_match(path))).collect())
    }

    async fn revision(&self) -> Reply<String> {
        Ok(self.state().revision())
    }

    async fn status(&self, query: &Query) -> Reply<Report> {
        self.check_grant(GrantKind::Status)?.status(query)
    }

    async fn run(&self, name: &str, command: CommandGrant) -> Reply<Output> {
        let (takes, output) = self.check_grant(GrantKind::Commands)?.command("run", name, &command)?;
        if !takes.is_zero() {
            tokio::time::sleep(takes).await;
        }
        Ok(output)
    }

    async fn start(&self, name: &str, command: CommandGrant) -> Reply<()> {
        let mut state = self.check_grant(GrantKind::Commands)?;
        let (takes, output) = state.command("start", name, &command)?;
        state.started.insert(name.to_owned(), (Instant::now() + takes, output, None));
        Ok(())
    }

    async fn poll(&self, name: &str, _command: &CommandGrant) -> Reply<Progress> {
        let mut state = self.check_grant(GrantKind::Commands)?;
        if let Some(progress) = state.given.polls.get_mut(name).and_then(next) {
            return Ok(Background::into_progress(progress));
        }
        state.key_for(name)?;
        Ok(match state.started.get(name) {
            None => Progress::NotStarted,
            Some((end, ..)) if Instant::now() < *end => Progress::Running,
            Some((_, output, revision)) => Progress::Finished {
                output: output.clone(),
                revision: revision.clone().unwrap_or_else(|| state.revision()),
            },
        })
    }

    async fn notify(&self, text: &str) -> Reply<()> {
        self.check_grant(GrantKind::Notify).map(|mut state| state.record_effect(&format!("notify {text}")))
    }

    fn permit(&self) -> Reply<()> {
        self.check_grant(GrantKind::Permit).map(drop)
    }

    async fn send(&self, request: &Request, _grant: &HttpGrant) -> Reply<Response> {
        let mut state = self.check_grant(GrantKind::Http)?;
        let Request { method, url, body, .. } = request;
        state.record_effect(&format!("{method} {url} {}", String::from_utf8_lossy(body)));
        let found = state.given.http.iter().position(|exchange| {
            exchange.method.as_ref().is_none_or(|own| own.eq_ignore_ascii_case(method.as_str()))
                && wildmatch::WildMatch::new(&exchange.url).matches(url.as_str())
        });
        let Some(index) = found else {
            state.record_missing(format!("a reply to {method} {url}"));
            return Err(Refusal::Failed(format!("the case gives no reply for {method} {url}")));
        };
        let exchange = if state.given.http[index].once {
            state.given.http.remove(index)
        } else {
            state.given.http[index].clone()
        };
        if let Some(error) = exchange.error {
            return Err(Refusal::Failed(error));
        }
        let headers = exchange.headers.iter().filter_map(|(name, value)| {
            Some((name.parse::<::http::HeaderName>().ok()?, value.parse().ok()?))
        });
        Ok(Response {
            status: exchange.status.and_then(|status| status.try_into().ok()).unwrap_or_default(),
            headers: headers.collect(),
            body: exchange.body.or(exchange.json.map(|json| json.to_string())).unwrap_or_default().into(),
        })
    }

    async fn identify(&self) -> Reply<Identity> {
        let model = self.check_grant(GrantKind::Model)?.given.model.clone().ok_or_else(no_model)?;
        let named = |name: Option<String>| name.unwrap_or_else(|| "stand-in".to_owned());
        Ok(Identity { provider: named(model.provider), model: named(model.name) })
    }

    async fn ask(&self, _instructions: &str, question: &str) -> Reply<String> {
        let mut state = self.check_grant(GrantKind::Model)?;
        let Some(model) = state.given.model.as_mut() else {
            state.record_missing("a model's answer".to_owned());
            return Err(no_model());
        };
        let reply = model.error.clone().map_or_else(|| Ok(next(&mut model.replies).unwrap_or_default()), Err);
        state.record_effect(&format!("ask {question}"));
        reply.map_err(Refusal::Failed)
    }

    async fn transcript(&self, direction: Direction, offset: u64) -> Reply<Page> {
        let mut state = self.check_grant(GrantKind::Transcript)?;
        let recorded = match &state.given.transcript {
            Some(Transcript::Text(text)) => return transcript::read_text(text, direction, offset),
            Some(Transcript::There(true)) => return transcript::read_text("", direction, offset),
            Some(Transcript::There(false)) => return Err(transcript::missing()),
            Some(Transcript::Recorded { pages }) => &pages[..],
            None => &[],
        };
        if let Some(read) = recorded.iter().find(|read| (read.direction, read.offset) == (direction, offset))
        {
            return Ok(read.page.clone());
        }
        let what = if recorded.is_empty() { "the transcript" } else { "another part of the transcript" };
        state.record_missing(what.to_owned());
        Err(transcript::missing())
    }
}

fn no_model() -> Refusal {
    Refusal::NotFound("there is no model for hooks".to_owned())
}
