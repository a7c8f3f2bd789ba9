//! Defines the format of a `[[rule]]`. Editors show the doc comments of the types that derive `JsonSchema`.

use std::{borrow::Cow, fmt, marker::PhantomData, ops::Deref};

use schemars::JsonSchema;
use serde::{
    Deserialize, Deserializer,
    de::{self, IntoDeserializer, value},
};
use serde_json::{Map, Value};
use serde_untagged::UntaggedEnumVisitor;

use crate::types::{event::EventKind, manifest::Name, toml_places};

/// Declares a struct that has the conditions of a rule, and then its own fields. Serde's `flatten` would lose the
/// place of an error, and let unknown keys through.
macro_rules! with_conditions {
    ($(#[$meta:meta])* pub struct $name:ident { $($own:tt)* }) => {
        $(#[$meta])*
        #[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
        #[serde(deny_unknown_fields)]
        pub struct $name {
            /// A program that would run, with its leading subcommands, as globs: `git push`.
            pub command: Option<OneOrMany<String>>,
            /// An option of that program: `--force`, `-n` or `--env=prod`.
            pub flag: Option<OneOrMany<String>>,
            /// A glob over the paths that a file tool or a command reads.
            pub read: Option<OneOrMany<String>>,
            /// A glob over the paths that a file tool, a patch or a command changes.
            pub write: Option<OneOrMany<String>>,
            /// A regular expression on the text that is written.
            pub content: Option<OneOrMany<String>>,
            /// A regular expression on the prompt.
            pub prompt: Option<OneOrMany<String>>,
            /// A glob over the addresses that a tool or a command fetches: `https://*.example.com/*`.
            pub url: Option<OneOrMany<String>>,
            /// A glob over tool names of the form `<source>.<tool>`.
            pub tool: Option<OneOrMany<String>>,
            /// A glob over the name of the Git branch.
            pub branch: Option<OneOrMany<String>>,
            /// The `name` of another rule that matched earlier in the session.
            pub after: Option<OneOrMany<String>>,
            /// The event. The default is `job_start` with `prompt`, and `pre_tool_call` with a condition on a call.
            pub event: Option<OneOrMany<EventKind>>,
            $($own)*
        }

        impl $name {
            pub fn conditions(&self) -> Conditions<'_> {
                let Self { command, flag, read, write, content, prompt, url, tool, branch, after, event, .. } = self;
                let lists = [command, flag, read, write, content, prompt, url, tool, branch, after];
                Conditions { lists: lists.map(Option::as_deref), events: event.as_deref() }
            }
        }
    };
}

/// The keys of `Conditions::lists`.
const KEYS: [&str; 10] =
    ["command", "flag", "read", "write", "content", "prompt", "url", "tool", "branch", "after"];

/// The conditions that only a tool call can meet.
pub const CALL_KEYS: [&str; 7] = ["command", "flag", "read", "write", "content", "url", "tool"];

with_conditions! {
    /// Conditions that must all hold, and one outcome. A list means any of its items.
    pub struct Rule {
        /// The rule's name in messages and in the log, and for `after`.
        pub name: Option<Name>,
        /// Conditions that exempt a call if they all hold. A list means any of its tables.
        pub except: Option<OneOrMany<Exception>>,
        /// Refuses the call, with this message for the model.
        pub deny: Option<String>,
        /// Asks you, with this message.
        pub ask: Option<String>,
        /// Goes on, and gives the model this message.
        pub advise: Option<String>,
        /// Goes on, and gives the model the text of this file of the workspace.
        pub advise_file: Option<String>,
        /// Skips the agent's own permission prompt. It counts only in your own config.
        pub permit: Option<bool>,
        /// Examples that the rule must match, which `hookcage lint` checks.
        pub matches: Option<OneOrMany<Example>>,
        /// Examples that the rule must not match.
        pub passes: Option<OneOrMany<Example>>,
        /// The line of its config at which the rule begins.
        #[serde(skip)]
        pub line: usize,
    }
}

with_conditions! {
    /// Conditions that exempt a call from a rule.
    pub struct Exception {}
}

/// The conditions of a rule or of an exception.
#[derive(Clone, Copy)]
pub struct Conditions<'a> {
    lists: [Option<&'a [String]>; KEYS.len()],
    pub events: Option<&'a [EventKind]>,
}

impl<'a> Conditions<'a> {
    /// Returns each condition but `event`, with its key.
    pub fn given(self) -> impl Iterator<Item = (&'static str, &'a [String])> {
        (0..KEYS.len()).filter_map(move |index| Some((KEYS[index], self.lists[index]?)))
    }

    pub fn list(self, key: &str) -> &'a [String] {
        self.given().find(|(given, _)| *given == key).map_or(&[], |(_, list)| list)
    }

    /// Returns the first of these keys that is given.
    pub fn first_of(self, keys: &[&str]) -> Option<&'static str> {
        self.given().map(|(key, _)| key).find(|key| keys.contains(key))
    }

    fn to_json(self) -> Map<String, Value> {
        let lists = self.given().map(|(key, list)| match list {
            [one] => (key.to_owned(), one.as_str().into()),
            many => (key.to_owned(), many.into()),
        });
        let events =
            self.events.map(|events| ("event".to_owned(), events.iter().map(|event| event.name()).collect()));
        lists.chain(events).collect()
    }
}

impl Rule {
    /// Returns the events that the rule takes. There are none if it names none and its conditions imply none.
    pub fn events(&self) -> &[EventKind] {
        match &self.event {
            Some(events) => events,
            None if self.prompt.is_some() => &[EventKind::JobStart],
            None if self.conditions().first_of(&CALL_KEYS).is_some() => &[EventKind::PreToolCall],
            None => &[],
        }
    }

    pub fn exceptions(&self) -> impl Iterator<Item = Conditions<'_>> {
        self.except.as_deref().unwrap_or_default().iter().map(Exception::conditions)
    }

    /// Returns the names in its own `after` and in those of its exceptions.
    pub fn awaited(&self) -> impl Iterator<Item = &String> {
        let of_exceptions =
            self.except.as_deref().unwrap_or_default().iter().map(|exception| &exception.after);
        of_exceptions.chain([&self.after]).flatten().flat_map(|names| names.iter())
    }

    /// Returns the key and the text of each outcome that has a text.
    pub fn texts(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let all = [
            ("deny", &self.deny),
            ("ask", &self.ask),
            ("advise", &self.advise),
            ("advise_file", &self.advise_file),
        ];
        all.into_iter().filter_map(|(key, text)| Some((key, text.as_deref()?)))
    }

    pub fn can_hold(&self) -> bool {
        self.deny.is_some() || self.ask.is_some()
    }

    pub fn is_permit(&self) -> bool {
        self.permit == Some(true)
    }

    /// Checks whether two rules do the same, wherever they stand.
    pub fn acts_like(&self, other: &Self) -> bool {
        let (own, others) = (self.conditions(), other.conditions());
        (own.lists, own.events, &self.except) == (others.lists, others.events, &other.except)
            && self.texts().eq(other.texts())
    }

    /// Returns the rule as the hook gets it: without its examples, and without a permit that it may not give.
    pub fn to_json(&self, may_permit: bool) -> Map<String, Value> {
        let mut table = self.conditions().to_json();
        let exceptions = self.except.as_ref().map(|_| self.exceptions().map(Conditions::to_json).collect());
        let others = [
            ("except", exceptions),
            ("permit", (may_permit && self.is_permit()).then_some(Value::Bool(true))),
            ("name", self.name.as_deref().map(Value::from)),
            ("line", Some(self.line.into())),
        ];
        table.extend(self.texts().map(|(key, text)| (key.to_owned(), text.into())));
        table.extend(others.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))));
        table
    }
}

/// Gives each rule its line in the config's text.
pub fn locate(rules: &mut [Rule], text: &str) {
    if rules.is_empty() {
        return;
    }
    // Every hook call comes here, and parsing the text again would take longer than the call.
    let is_header = |line: &str| {
        let name = line.trim_ascii_start().strip_prefix("[[").and_then(|rest| rest.split_once("]]"));
        name.is_some_and(|(name, _)| name.trim_matches([' ', '\t', '"', '\'']).eq_ignore_ascii_case("rule"))
    };
    let headers = text.lines().enumerate().filter(|(_, line)| is_header(line));
    let lines = Vec::from_iter(headers.map(|(index, _)| index + 1));
    let are_plain = lines.len() == rules.len();
    for (index, rule) in rules.iter_mut().enumerate() {
        rule.line = if are_plain {
            lines[index]
        } else {
            toml_places::find(text, &["rule".into(), index.to_string()]).1
        };
    }
}

/// A command, a path, a text or an address, as suits the rule's conditions. A table says which it is.
#[derive(Clone, Debug, PartialEq, JsonSchema)]
#[schemars(untagged)]
pub enum Example {
    Text(String),
    Table(Box<ExampleTable>),
}

/// An event to hold a rule against. A condition that it says nothing about is taken to hold.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ExampleTable {
    /// A whole command line.
    pub command: Option<String>,
    /// The path that a file tool reads.
    pub read: Option<String>,
    /// The path that a file tool writes.
    pub write: Option<String>,
    /// The text that it writes.
    pub content: Option<String>,
    pub prompt: Option<String>,
    pub url: Option<String>,
    pub tool: Option<String>,
    pub branch: Option<String>,
    /// The names of the rules that have matched earlier.
    pub after: Option<OneOrMany<String>>,
}

impl<'de> Deserialize<'de> for Example {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        UntaggedEnumVisitor::new()
            .expecting("a string, or a table like { command = \"git commit\", branch = \"main\" }")
            .string(|text| Ok(Self::Text(text.to_owned())))
            .map(|table| table.deserialize().map(Self::Table))
            .deserialize(deserializer)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct OneOrMany<T>(Vec<T>);

impl<T> From<Vec<T>> for OneOrMany<T> {
    fn from(items: Vec<T>) -> Self {
        Self(items)
    }
}

impl<T> Deref for OneOrMany<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for OneOrMany<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(OneOrManyVisitor(PhantomData)).map(Self)
    }
}

struct OneOrManyVisitor<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> de::Visitor<'de> for OneOrManyVisitor<T> {
    type Value = Vec<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string in quotes, or a list of them; `except` takes a table")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Vec<T>, E> {
        Ok(vec![T::deserialize(text.into_deserializer())?])
    }

    fn visit_map<A: de::MapAccess<'de>>(self, table: A) -> Result<Vec<T>, A::Error> {
        Ok(vec![T::deserialize(value::MapAccessDeserializer::new(table))?])
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, items: A) -> Result<Vec<T>, A::Error> {
        Vec::deserialize(value::SeqAccessDeserializer::new(items))
    }
}

impl<T: JsonSchema> JsonSchema for OneOrMany<T> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        format!("OneOrMany_{}", T::schema_name()).into()
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        let one = generator.subschema_for::<T>();
        schemars::json_schema!({ "anyOf": [one, { "type": "array", "items": one }] })
    }
}
