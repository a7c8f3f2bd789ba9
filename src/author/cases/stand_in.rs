//! A world made of what a case gives. It touches nothing real, and notes what the hook did.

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
        fixtures::{Background, CommandResult, File, Fixtures, OTHERS},
        refusal::{Refusal, Reply},
        world::{Changed, Entries, Identity, Output, Progress, Request, Response, Scope, World},
    },
    types::{
        digest,
        grant::{CommandGrant, HttpGrant},
        grant_kind::GrantKind,
        mutex::locked,
        pattern::PathPattern,
        text,
    },
};

/// Enough for any case that a person writes, and a bound on a hook that loops.
const EFFECTS_LIMIT: usize = 1000;

#[derive(Default)]
pub struct StandIns(Mutex<StandInState>);

#[derive(Default)]
pub struct StandInState {
    pub given: Fixtures,
    pub effects: Vec<String>,
    /// What the hook asked for and the case does not give.
    pub missed: Vec<String>,
    /// Each command in the background, with when it ends, and the revision then once that has passed.
    started: BTreeMap<String, (Instant, Output, Option<String>)>,
}

impl StandIns {
    pub fn scene(&self) -> MutexGuard<'_, StandInState> {
        locked(&self.0)
    }

    fn through(&self, grant: GrantKind) -> Reply<MutexGuard<'_, StandInState>> {
        let scene = self.scene();
        match (scene.given.ungranted.contains(&grant), scene.given.broken.contains(&grant)) {
            (true, _) => Err(Refusal::not_granted(grant)),
            (_, true) => Err(Refusal::Failed(format!("{grant} is out of order"))),
            _ => Ok(scene),
        }
    }
}

/// Takes the first of a list, unless it is the last, which repeats.
fn next<T: Clone>(list: &mut Vec<T>) -> Option<T> {
    if list.len() > 1 { Some(list.remove(0)) } else { list.first().cloned() }
}

impl StandInState {
    /// Adds a step's stand-ins. A run that has ended by now did so before they changed any file.
    pub fn enter(&mut self, given: &Fixtures) {
        if !self.started.is_empty() {
            let (now, current) = (Instant::now(), self.revision());
            for (_, _, revision) in self.started.values_mut().filter(|(end, ..)| *end <= now) {
                revision.get_or_insert_with(|| current.clone());
            }
        }
        self.given.add(given);
    }

    fn note(&mut self, effect: &str) {
        if self.effects.len() < EFFECTS_LIMIT {
            self.effects.push(text::clip(effect.trim_end(), text::HOOK_TEXT_LIMIT).into_owned());
        }
    }

    fn miss(&mut self, what: String) {
        if self.missed.len() < EFFECTS_LIMIT && !self.missed.contains(&what) {
            self.missed.push(what);
        }
    }

    fn key_for(&mut self, name: &str) -> Reply<String> {
        let key = [name, OTHERS].into_iter().find(|key| self.given.commands.contains_key(*key));
        key.map(str::to_owned).ok_or_else(|| {
            self.miss(format!("the command `{name}`"));
            Refusal::not_granted(format!("the command `{name}`; the case does not give it"))
        })
    }

    /// How the next run ends, and how long it takes.
    fn command(&mut self, verb: &str, name: &str, command: &CommandGrant) -> Reply<(Duration, Output)> {
        let key = self.key_for(name)?;
        let paths = command
            .argv
            .iter()
            .skip(1)
            .map(|path| path.trim_start_matches(WORKSPACE).trim_start_matches('/'));
        self.note(&[verb, name].into_iter().chain(paths).collect::<Vec<_>>().join(" "));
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
            self.miss(format!("the file {}", path.display()));
        }
        bytes.ok_or_else(|| Refusal::no_file(path))
    }

    fn revision(&self) -> String {
        let of_files = || digest::key(&[&serde_json::to_vec(&self.given.files).unwrap_or_default()]);
        self.given.revision.clone().unwrap_or_else(of_files)
    }
}

#[async_trait]
impl World for StandIns {
    async fn open_state(&self, scope: Scope) -> Reply<Entries> {
        Ok(self.through(GrantKind::State)?.given.state.get(&scope).cloned().unwrap_or_default())
    }

    async fn save_state(&self, changed: Changed) -> Reply<()> {
        self.scene().given.state.extend(changed);
        Ok(())
    }

    async fn locate(&self, path: &Path) -> Reply<PathBuf> {
        Ok(self.scene().given.links.get(&*path.to_string_lossy()).map_or(path.to_owned(), PathBuf::from))
    }

    async fn read(&self, path: &Path) -> Reply<Vec<u8>> {
        self.through(GrantKind::Read)?.file(path)
    }

    async fn find(&self, glob: &PathPattern) -> Reply<Vec<String>> {
        let scene = self.through(GrantKind::Read)?;
        let named = scene.given.files.iter().filter(|(path, file)| *path != OTHERS && file.bytes().is_some());
        // Compiling the glob takes longer than the call, so it waits until there is a path to match.
        let matcher = std::cell::LazyCell::new(|| glob.compile().map(|glob| glob.compile_matcher()));
        let paths = named.map(|(path, _)| path.clone());
        Ok(paths.filter(|path| matcher.as_ref().is_ok_and(|matcher| matcher.is_match(path))).collect())
    }

    async fn revision(&self) -> Reply<String> {
        Ok(self.scene().revision())
    }

    async fn run(&self, name: &str, command: CommandGrant) -> Reply<Output> {
        let (takes, output) = self.through(GrantKind::Commands)?.command("run", name, &command)?;
        if !takes.is_zero() {
            tokio::time::sleep(takes).await;
        }
        Ok(output)
    }

    async fn start(&self, name: &str, command: CommandGrant) -> Reply<()> {
        let mut scene = self.through(GrantKind::Commands)?;
        let (takes, output) = scene.command("start", name, &command)?;
        scene.started.insert(name.to_owned(), (Instant::now() + takes, output, None));
        Ok(())
    }

    async fn poll(&self, name: &str) -> Reply<Progress> {
        let mut scene = self.through(GrantKind::Commands)?;
        if let Some(progress) = scene.given.polls.get_mut(name).and_then(next) {
            return Ok(Background::into_progress(progress));
        }
        scene.key_for(name)?;
        Ok(match scene.started.get(name) {
            None => Progress::NotStarted,
            Some((end, ..)) if Instant::now() < *end => Progress::Running,
            Some((_, output, revision)) => Progress::Finished {
                output: output.clone(),
                revision: revision.clone().unwrap_or_else(|| scene.revision()),
            },
        })
    }

    async fn notify(&self, text: &str) -> Reply<()> {
        self.through(GrantKind::Notify).map(|mut scene| scene.note(&format!("notify {text}")))
    }

    async fn send(&self, request: &Request, _grant: &HttpGrant) -> Reply<Response> {
        let mut scene = self.through(GrantKind::Http)?;
        let Request { method, url, body, .. } = request;
        scene.note(&format!("{method} {url} {}", String::from_utf8_lossy(body)));
        let found = scene.given.http.iter().position(|exchange| {
            exchange.method.as_ref().is_none_or(|own| own.eq_ignore_ascii_case(method.as_str()))
                && wildmatch::WildMatch::new(&exchange.url).matches(url.as_str())
        });
        let Some(index) = found else {
            scene.miss(format!("a reply to {method} {url}"));
            return Err(Refusal::Failed(format!("the case gives no reply for {method} {url}")));
        };
        let exchange = if scene.given.http[index].once {
            scene.given.http.remove(index)
        } else {
            scene.given.http[index].clone()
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
        let model = self.through(GrantKind::Model)?.given.model.clone().ok_or_else(no_model)?;
        let named = |name: Option<String>| name.unwrap_or_else(|| "stand-in".to_owned());
        Ok(Identity { provider: named(model.provider), model: named(model.name) })
    }

    async fn ask(&self, _instructions: &str, question: &str) -> Reply<String> {
        let mut scene = self.through(GrantKind::Model)?;
        let Some(model) = scene.given.model.as_mut() else {
            scene.miss("a model's answer".to_owned());
            return Err(no_model());
        };
        let reply = model.error.clone().map_or_else(|| Ok(next(&mut model.replies).unwrap_or_default()), Err);
        scene.note(&format!("ask {question}"));
        reply.map_err(Refusal::Failed)
    }
}

fn no_model() -> Refusal {
    Refusal::NotFound("there is no model for hooks".to_owned())
}
