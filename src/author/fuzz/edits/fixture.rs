//! Lists the ways in which a stand-in can fail.

use crate::{
    services::{
        fixtures::{File, Fixtures, Transcript},
        status::listed::{Repository, State, States},
    },
    types::grant_kind::GrantKind,
};

pub type Breakage = Box<dyn Fn(&mut Fixtures) + Send + Sync>;

const SAID: &str = "it failed";

/// The most files, commands or responses that are made to fail one by one.
const ENTRIES_LIMIT: usize = 8;

pub fn all(given: &Fixtures) -> Vec<Breakage> {
    let mut all: Vec<Breakage> = Vec::new();
    for grant in GrantKind::services() {
        all.push(Box::new(move |given| given.broken.push(grant)));
        all.push(Box::new(move |given| given.ungranted.push(grant)));
    }
    for path in given.files.keys().take(ENTRIES_LIMIT) {
        let bytes = |hex: &str| File::Bytes { hex: hex.to_owned() };
        // The bytes are UTF-16 that is cut short, and Latin-1.
        for file in [File::There(false), bytes("fffe61"), bytes("61e90a")] {
            let path = path.clone();
            all.push(Box::new(move |given| drop(given.files.insert(path.clone(), file.clone()))));
        }
    }
    for index in 0..given.commands.len().min(ENTRIES_LIMIT) {
        for (status, error) in [(0, None), (1, None), (2, None), (127, None), (-1, None), (0, Some(SAID))] {
            all.push(Box::new(move |given| {
                for run in given.commands.values_mut().nth(index).into_iter().flat_map(|runs| &mut runs.0) {
                    (run.status, run.error) = (status, error.map(str::to_owned));
                }
            }));
        }
    }
    for index in 0..given.http.len().min(ENTRIES_LIMIT) {
        for status in [204, 304, 400, 401, 403, 404, 429, 500].map(Some).into_iter().chain([None]) {
            all.push(Box::new(move |given| {
                if let Some(exchange) = given.http.get_mut(index) {
                    (exchange.status, exchange.error) = (status, status.is_none().then(|| SAID.to_owned()));
                }
            }));
        }
        all.push(Box::new(move |given| {
            given.http.get_mut(index).into_iter().for_each(|one| one.headers.clear())
        }));
    }
    if given.model.is_some() {
        all.push(Box::new(|given| given.model = None));
        all.push(Box::new(|given| {
            given.model.iter_mut().for_each(|model| model.error = Some(SAID.to_owned()))
        }));
    }
    if let Some(Repository::Listed(listing)) = &given.status {
        all.push(Box::new(|given| given.status = Some(Repository::There(false))));
        for &state in State::ALL {
            let changed = listing.keys().map(|path| (path.clone(), States(vec![state])));
            let changed = Repository::Listed(changed.collect());
            all.push(Box::new(move |given| given.status = Some(changed.clone())));
        }
    }
    if given.transcript.is_some() {
        all.push(Box::new(|given| given.transcript = Some(Transcript::There(false))));
    }
    all
}
