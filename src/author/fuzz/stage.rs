//! Lists the systematic edits of a case. A stage is one tier of the edits of one part.

use std::sync::Arc;

use indexmap::IndexSet;
use serde_json::Value;

use super::{
    coverage::feedback::hash,
    edits::{
        Tier,
        document::{Document, Format},
        fixture,
        sequence::{self, History},
        shape, splice,
    },
    seeds, slots,
    trial::{LazyTrial, Trial},
    words::Dictionary,
};
use crate::{author::cases::case::Case, services::fixtures::File, types::json};

/// The most texts of a case that are edited one by one, and the most of its distinct steps.
const TEXTS_LIMIT: usize = 12;
const STEPS_LIMIT: usize = 3;

#[derive(Clone)]
pub enum Part {
    /// A string, wherever the case has it.
    Text(Arc<str>),
    /// A string that parses.
    Document(Arc<str>, Arc<Document>),
    /// A string that does not parse, where the hook may expect this format.
    Unparsed(Arc<str>, Format),
    /// The fields of the step at this index.
    Fields(usize),
    StandIns,
    History,
    /// A further step, which is the last one with an edit.
    Sequel,
    /// Each word of the dictionary after a word that the hook reacts to.
    Keyword(Arc<str>),
}

impl Part {
    /// Returns the parts that every hook's cases have.
    pub fn of(case: &Case) -> Vec<Self> {
        let mut copy = case.clone();
        // The last step is the one that reached something new.
        let texts: IndexSet<&str> = slots::texts(&mut copy).into_iter().rev().map(|text| &**text).collect();
        let mut parts = Vec::new();
        for text in texts.into_iter().take(TEXTS_LIMIT).rev().map(Arc::<str>::from) {
            let format = expected_format(case, &text);
            parts.extend(match Document::parse(&text) {
                Some(document) => Some(Self::Document(text.clone(), Arc::new(document))),
                None => format.map(|format| Self::Unparsed(text.clone(), format)),
            });
            parts.push(Self::Text(text));
        }
        let steps = case.steps();
        let is_last_alike =
            |index: &usize| steps[index + 1..].iter().all(|later| later.with != steps[*index].with);
        parts.extend((0..steps.len()).rev().filter(is_last_alike).take(STEPS_LIMIT).map(Self::Fields));
        parts.extend((!History::of(case).last_given().is_empty()).then_some(Self::StandIns));
        parts
    }

    /// Hashes what the part's edits work on, to tell whether another case has had the same ones.
    pub fn content(&self, case: &Case) -> u64 {
        let (text, step) = match self {
            Self::Text(text) | Self::Document(text, _) | Self::Unparsed(text, _) => (Some(text), None),
            Self::Fields(index) => (None, case.steps().get(*index)),
            _ => (None, None),
        };
        let fields = step.map(|step| (step.event, Vec::from_iter(step.with.keys())));
        hash((std::mem::discriminant(self), text, fields))
    }

    /// Returns the trials of one tier. `others` are the steps that a history may get.
    pub fn trials<'a>(
        &self,
        case: &Arc<Case>,
        tier: Tier,
        words: &'a Dictionary,
        others: &[Case],
    ) -> Vec<LazyTrial<'a>> {
        match self.clone() {
            Self::Text(old) => each(case, splice::all(&old, words, tier), move |case, splice| {
                Some(slots::replaced(case, &old, &splice.apply(&old)))
            }),
            Self::Document(old, document) => {
                let mut changes = shape::all(&document.value, words, tier);
                changes.extend(shape::within_strings(&document.value, words, tier));
                each(case, changes, move |case, change| {
                    let mut value = document.value.clone();
                    change.apply(&mut value)?;
                    Some(slots::replaced(case, &old, &document.with(&value)?))
                })
            }
            Self::Unparsed(old, format) if tier == 1 => {
                each(case, shape::guesses(words), move |case, guess| {
                    Some(slots::replaced(case, &old, &format.write(guess)?))
                })
            }
            Self::Fields(index) => {
                each(case, field_changes(&case.steps()[index], words, tier), move |case, change| {
                    let mut event = Value::Object(case.steps()[index].with.clone());
                    change.apply(&mut event)?;
                    Some(slots::with_fields(case, index, &json::fields(event)))
                })
            }
            Self::StandIns if tier == 0 || tier == 1 && case.steps.len() > 1 => {
                each(case, fixture::all(&History::of(case).last_given()), move |case, breakage| {
                    let history = History::of(case);
                    let mut given = history.last_given();
                    breakage(&mut given);
                    Some(history.giving(given, tier == 0).into_case())
                })
            }
            Self::History => {
                each(case, sequence::all(case.steps().len(), others, words, tier), |case, extend| {
                    Some(extend(History::of(case)).into_case())
                })
            }
            Self::Sequel if tier < 2 => {
                let (last, followers) =
                    (Arc::new(History::of(case).last_step()), sequence::followers(others));
                let after_the_rest = |edit: LazyTrial<'a>| -> LazyTrial<'a> {
                    let (case, followers) = (case.clone(), followers.clone());
                    Box::new(move || {
                        let Trial::Play(step) = edit()? else { return None };
                        Some(Trial::Play(
                            History::of(&case).then(&step, 1).followed_by(&followers).into_case(),
                        ))
                    })
                };
                let parts = Self::of(&last).into_iter();
                parts.flat_map(|part| part.trials(&last, tier, words, &[])).map(after_the_rest).collect()
            }
            Self::Keyword(keyword) => {
                let after = |word: &'a String| -> LazyTrial<'a> {
                    let (case, keyword) = (case.clone(), keyword.clone());
                    Box::new(move || Some(Trial::Word(Case::clone(&case), format!("{keyword} {word}"))))
                };
                words.all.iter().map(after).collect()
            }
            Self::Unparsed(..) | Self::StandIns | Self::Sequel => Vec::new(),
        }
    }
}

fn each<'a, T: Send + Sync + 'a>(
    case: &Arc<Case>,
    edits: Vec<T>,
    apply: impl Fn(&Case, &T) -> Option<Case> + Send + Sync + 'a,
) -> Vec<LazyTrial<'a>> {
    let shared = Arc::new((case.clone(), apply));
    let trial = |edit| -> LazyTrial<'a> {
        let shared = shared.clone();
        Box::new(move || shared.1(&shared.0, &edit).map(Trial::Play))
    };
    edits.into_iter().map(trial).collect()
}

fn field_changes(step: &Case, words: &Dictionary, tier: Tier) -> Vec<shape::Reshape> {
    let mut changes = shape::all(&Value::Object(step.with.clone()), words, tier);
    changes.retain(|change| {
        let key = change.pointer().split('/').nth(1);
        // The host makes the actions, so only the items of a list of tasks can vary.
        let is_hosts = key == Some("actions") && !change.pointer().ends_with("/items");
        let is_flag = change.pointer().ends_with("/done");
        tier < 2 && key.is_some_and(|key| !slots::STRUCTURAL.contains(&key)) && (is_flag || !is_hosts)
    });
    if let Some(kind) = step.event.filter(|_| tier < 2) {
        let optional = seeds::optional_fields(kind, if tier == 0 { &[] } else { &words.own });
        changes.extend(optional.into_iter().map(|(key, value)| shape::Reshape::field(&key, value)));
    }
    changes
}

/// Returns the format in which a hook may try to parse this text of the case.
fn expected_format(case: &Case, text: &str) -> Option<Format> {
    for step in case.steps.iter().chain([case]) {
        let given = &step.given;
        let file = given.files.iter().find(|(_, file)| matches!(file, File::Text(own) if own == text));
        if let Some((path, _)) = file {
            return Some(Format::of_file(path).unwrap_or(Format::Json));
        }
        let printed = given.commands.values().flat_map(|runs| &runs.0).map(|run| &run.stdout);
        let bodies = given.http.iter().filter_map(|exchange| exchange.body.as_ref());
        if printed
            .chain(bodies)
            .chain(given.model.iter().flat_map(|model| &model.replies))
            .any(|own| own == text)
        {
            return Some(Format::Json);
        }
        if step.with.get("arguments").is_some_and(|arguments| arguments["content"] == text) {
            return Format::of_file(slots::path_in(step)?);
        }
    }
    None
}
