//! Refuses the rules that are incomplete, or that could never match.

use std::collections::{BTreeMap, BTreeSet};

use super::table::{CALL_KEYS, Conditions, Rule};
use crate::types::{
    event::EventKind, keyword, pattern::NamePattern, regex_syntax, text, toml_source::ValidationError,
};

type Checked = Result<(), ValidationError>;

pub fn check_all(rules: &[Rule]) -> Checked {
    let in_rule = |index: usize, error: ValidationError| error.under(&index.to_string()).under("rule");
    let mut names = BTreeSet::new();
    for (index, rule) in rules.iter().enumerate() {
        if let Some(name) = rule.name.as_deref().filter(|name| !names.insert(*name)) {
            let message = format!("there is a rule `{name}` already; give this one another `name`");
            return Err(in_rule(index, ValidationError::at("name", message)));
        }
    }
    let awaited = BTreeSet::from_iter(rules.iter().flat_map(Rule::awaited).map(String::as_str));
    // A misspelt `after` goes first, since it also makes the rule that it means look unfinished.
    for (index, rule) in rules.iter().enumerate() {
        for_each_table(rule, |conditions| check_names(conditions, &names))
            .map_err(|error| in_rule(index, error))?;
    }
    for (index, rule) in rules.iter().enumerate() {
        check_rule(rule, rule.name.as_deref().is_some_and(|name| awaited.contains(name)))
            .map_err(|error| in_rule(index, error))?;
    }
    match first_in_cycle(rules) {
        Some(index) => {
            let message = "this rule can never match, since `after` leads in a circle; name a rule that can match first";
            Err(in_rule(index, ValidationError::at("after", message)))
        }
        None => Ok(()),
    }
}

/// Checks the rule's own conditions, and then those of each exception.
fn for_each_table(rule: &Rule, check: impl Fn(Conditions<'_>) -> Checked) -> Checked {
    check(rule.conditions())?;
    let is_list = rule.exceptions().count() > 1;
    rule.exceptions().enumerate().try_for_each(|(index, exception)| {
        let index = if is_list { index.to_string() } else { String::new() };
        check(exception).map_err(|error| error.under(&index).under("except"))
    })
}

fn check_rule(rule: &Rule, is_awaited: bool) -> Checked {
    check_outcome(rule, is_awaited)?;
    for_each_table(rule, check_patterns)?;
    if rule.events().is_empty() {
        let message = "say what the rule is about, like `command = \"git push\"`, `write = \"src/**\"` or \
                       `event = \"session_start\"`";
        return Err(ValidationError::at("", message));
    }
    if let (Some(key), Some(_)) = (rule.conditions().first_of(&CALL_KEYS), &rule.prompt) {
        let message = format!(
            "`prompt` and `{key}` never hold for the same event; write two rules, and join them with `name` and `after`"
        );
        return Err(ValidationError::at("prompt", message));
    }
    for event in rule.events() {
        check_event(rule.conditions(), &[*event])?;
        check_outcome_on(rule, *event)?;
    }
    for_each_table(rule, |conditions| check_event(conditions, rule.events()))?;
    if rule.exceptions().any(|exception| exempts_all(exception, rule)) {
        return Err(ValidationError::at(
            "except",
            "this exempts all that the rule matches; narrow it, or remove it",
        ));
    }
    if rule.is_permit() { check_permit(rule) } else { Ok(()) }
}

fn check_outcome(rule: &Rule, is_awaited: bool) -> Checked {
    if let Some((key, _)) = rule.texts().find(|(_, text)| text.trim().is_empty()) {
        let wanted = if key == "advise_file" {
            "a path, like \"CONVENTIONS.md\""
        } else {
            "the message, like \"Use uv.\""
        };
        return Err(ValidationError::at(key, format!("`{key}` is empty; give {wanted}")));
    }
    if rule.permit == Some(false) {
        let message =
            "`permit = false` does nothing; write `permit = true`, or `ask` or `deny` with a message";
        return Err(ValidationError::at("permit", message));
    }
    let mut outcomes = rule.texts().map(|(key, _)| key).chain(rule.permit.map(|_| "permit"));
    match (outcomes.next(), outcomes.next()) {
        (None, _) if !is_awaited => Err(ValidationError::at(
            "",
            "this rule has no outcome; add `deny`, `ask` or `advise` with a message, `advise_file`, or `permit = true`",
        )),
        (Some(first), Some(second)) => Err(ValidationError::at(
            second,
            format!(
                "a rule has one outcome, and this has `{first}` and `{second}`; remove one, or write two rules"
            ),
        )),
        _ => Ok(()),
    }
}

fn check_outcome_on(rule: &Rule, event: EventKind) -> Checked {
    let (key, why) = if rule.is_permit() && event != EventKind::PreToolCall {
        ("permit", "only a tool call is permitted, before it runs; remove `event` or `prompt`")
    } else if rule.ask.is_some() && event.is_stop() {
        ("ask", "nobody can be asked then; `deny` sends the model back to work")
    } else if rule.can_hold() && !event.is_enforced() && !event.is_stop() {
        (if rule.ask.is_some() { "ask" } else { "deny" }, "nothing can be held then; use `advise`")
    } else {
        return Ok(());
    };
    Err(ValidationError::at(key, format!("`{key}` does not fit the event `{event}`: {why}")))
}

/// Checks that each condition can hold for one of these events.
fn check_event(conditions: Conditions<'_>, events: &[EventKind]) -> Checked {
    let has_call = events.iter().any(|event| event.is_tool_call());
    let (key, fitting) = match conditions.first_of(&CALL_KEYS) {
        Some(key) if !has_call => (key, "pre_tool_call, post_tool_call or permission_request"),
        _ if conditions.first_of(&["prompt"]).is_some() && !events.contains(&EventKind::JobStart) => {
            ("prompt", "job_start")
        }
        _ => return Ok(()),
    };
    let events = keyword::alternatives(events);
    let message = format!("`{key}` never holds on {events}; remove it, or make the rule's `event` {fitting}");
    Err(ValidationError::at(key, message))
}

fn check_permit(rule: &Rule) -> Checked {
    let conditions = rule.conditions();
    let kinds = [&["read"][..], &["write", "content"], &["url"]];
    let mut kinds = kinds.into_iter().filter_map(|keys| conditions.first_of(keys));
    match (kinds.next(), kinds.next()) {
        _ if rule.command.is_some() => Ok(()),
        _ if rule.flag.is_some() => {
            Err(ValidationError::at("flag", "a permit must name the program too; add `command`"))
        }
        _ if conditions.first_of(&["read", "write", "url", "tool"]).is_none() => Err(ValidationError::at(
            "permit",
            "this would permit too much; say what it covers, with `command`, `read`, `write`, `url` or `tool`",
        )),
        (Some(first), Some(second)) => Err(ValidationError::at(
            second,
            format!(
                "`{first}` and `{second}` never hold for the same file or address; write a rule for each"
            ),
        )),
        _ => Ok(()),
    }
}

/// Checks whether an exception only repeats conditions of its rule, as an empty one does.
fn exempts_all(exception: Conditions<'_>, rule: &Rule) -> bool {
    let repeats = |(key, exempt): (&str, &[String])| {
        let (own, exempt) = (rule.conditions().list(key), BTreeSet::from_iter(exempt));
        !own.is_empty() && own.iter().all(|pattern| exempt.contains(pattern))
    };
    exception.given().all(repeats)
        && exception.events.is_none_or(|exempt| rule.events().iter().all(|event| exempt.contains(event)))
}

fn check_names(conditions: Conditions<'_>, names: &BTreeSet<&str>) -> Checked {
    let Some(name) = conditions.list("after").iter().find(|name| !names.contains(name.as_str())) else {
        return Ok(());
    };
    let message = match names.is_empty() {
        true => format!(
            "no rule of this file is named `{}`; give that `name` to the rule that must come first",
            text::clip(name, 80)
        ),
        false => keyword::unknown("rule", name, &Vec::from_iter(names.iter().copied())),
    };
    Err(ValidationError::at("after", message))
}

/// Returns the first rule whose `after` can never hold.
fn first_in_cycle(rules: &[Rule]) -> Option<usize> {
    let mut followers = BTreeMap::<&str, Vec<usize>>::new();
    for (index, rule) in rules.iter().enumerate() {
        for name in rule.after.as_deref().unwrap_or_default() {
            followers.entry(name).or_default().push(index);
        }
    }
    let mut pending = Vec::from_iter((0..rules.len()).filter(|index| rules[*index].after.is_none()));
    let mut can_match = vec![false; rules.len()];
    while let Some(index) = pending.pop() {
        can_match[index] = true;
        pending.extend(
            rules[index].name.as_deref().and_then(|name| followers.remove(name)).into_iter().flatten(),
        );
    }
    can_match.iter().position(|can_match| !can_match)
}

fn check_patterns(conditions: Conditions<'_>) -> Checked {
    let empty = conditions.given().find(|(_, list)| list.is_empty()).map(|(key, _)| key);
    if let Some(key) = empty.or(conditions.events.filter(|events| events.is_empty()).map(|_| "event")) {
        return Err(ValidationError::at(
            key,
            "an empty list matches nothing; list something, or remove the key",
        ));
    }
    for (key, list) in conditions.given() {
        for (index, pattern) in list.iter().enumerate() {
            check_pattern(key, pattern).map_err(|why| {
                let message = format!("the `{key}` pattern `{}` is wrong: {why}", text::clip(pattern, 80));
                ValidationError::at(&index.to_string(), message).under(key)
            })?;
        }
    }
    Ok(())
}

fn check_pattern(key: &str, pattern: &str) -> Result<(), String> {
    let is_regex = matches!(key, "content" | "prompt");
    let why = match key {
        _ if pattern.is_empty() || !is_regex && pattern.trim().is_empty() => {
            "it is empty; fill it in, or remove it"
        }
        _ if pattern.contains('\u{8}') => {
            "TOML has read `\\b` as a backspace; put the pattern in 'single quotes'"
        }
        _ if is_regex => return regex_syntax::parse(pattern).map(drop).map_err(str::to_owned),
        "after" => return Ok(()),
        _ if pattern.starts_with('!') => "a glob cannot be negated; put it under `except`, without the `!`",
        _ if pattern.starts_with('^') || pattern.ends_with('$') || pattern.contains('|') => {
            "this is one glob, not a regular expression or a pipeline; write a list for choices, and `*` for any text"
        }
        "command" if pattern.trim_start().starts_with('-') => "it starts with an option; put that in `flag`",
        "command" if pattern.contains(['&', ';', '<', '>', '(', ')', '\'', '"', '\\']) => {
            "give one program and its subcommands, with no quotes or operators, like \"git push\""
        }
        "flag" if pattern.trim_start_matches('-').is_empty() || pattern.contains(" -") => {
            "give one option, like \"--force\", or a list of them"
        }
        "read" | "write" if pattern.starts_with('$') => {
            "variables are not expanded; start with `~/` for the home folder"
        }
        "read" | "write" if pattern.contains('\\') && !pattern.contains(['[', '/']) => {
            "separate folders with `/`"
        }
        _ if key != "command" && pattern.trim() != pattern => "it starts or ends with a space; remove that",
        "command" => return pattern.split_ascii_whitespace().try_for_each(check_glob),
        _ => return check_glob(pattern),
    };
    Err(why.to_owned())
}

fn check_glob(pattern: &str) -> Result<(), String> {
    // The hook writes the choices out. This is their number, or more.
    let counts = pattern.split('{').skip(1).map(|group| group.matches(',').count() + 1);
    if counts.fold(1, usize::saturating_mul) > 256 {
        return Err("its braces stand for more than 256 patterns; split it into a list".to_owned());
    }
    pattern.parse::<NamePattern>().map(drop).map_err(|why| match why.split_once("': ") {
        Some((_, cause)) => {
            format!("{cause}; close it, or put `\\` before a character that stands for itself")
        }
        None => why,
    })
}
