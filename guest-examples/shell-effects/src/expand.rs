//! Turns words into the texts that a program gets. Globs stay as they are.

use crate::{
    budget::Result,
    path,
    shell::Shell,
    syntax::{Part, Word},
    temporary,
    text::{SOME_NAME, UNKNOWN, UNSET, is_known, is_name},
};

// Stand-ins for unquoted braces and commas, until they are expanded.
const OPEN: char = '\u{FDE0}';
const COMMA: char = '\u{FDE1}';
const CLOSE: char = '\u{FDE2}';

impl Shell<'_> {
    /// Expands words as a command's arguments, of which each may make none or many.
    pub fn fields(&mut self, words: &[Word]) -> Result<Vec<String>> {
        let mut fields = Vec::new();
        for word in words {
            self.budget.work(2)?;
            let braces = word.iter().any(|part| matches!(part, Part::Bare(text) if text.contains('{')));
            for field in self.split(word, braces)? {
                if braces { self.expand_braces(field, &mut fields)? } else { fields.push(field) }
            }
        }
        Ok(fields)
    }

    /// Expands a word as one text, as in an assignment or a heredoc.
    pub fn text(&mut self, word: &Word) -> Result<String> {
        let mut text = String::new();
        for (index, part) in word.iter().enumerate() {
            if let Part::Quoted(more) = part {
                self.budget.bytes(more.len())?;
                text += more;
                continue;
            }
            let mut values = self.values(part, index == 0)?;
            let more = if values.len() == 1 { values.remove(0) } else { values.join(" ") };
            text = if text.is_empty() { more } else { text + &more };
        }
        Ok(text)
    }

    /// After `[ -n "$dir" ]` and the like, the variable is taken not to be empty.
    pub fn note_tested(&mut self, words: &[Word]) {
        for word in words {
            if let [Part::Parameter { name, .. }] = &word[..]
                && self.scope.get(name).map_or(self.assumed(name).is_none(), is_vague)
            {
                self.scope.set(name, checked(name));
            }
        }
    }

    pub fn variable(&mut self, name: &str) -> Result<Option<Vec<String>>> {
        let stored = |name: &str| self.scope.get(name).map(<[_]>::to_vec);
        let values = match (name, name.parse::<usize>()) {
            ("PWD", _) => Some(vec![self.scope.cwd.clone()]),
            ("@" | "*", _) => Some(stored("@").unwrap_or_default()),
            (_, Ok(position @ 1..)) => self
                .scope
                .variables
                .get("@")
                .and_then(|all| all.get(position - 1))
                .map(|one| vec![one.clone()])
                .or_else(|| stored(name)),
            _ if name == "RANDOM" || !is_name(name) => stored(name).or(Some(vec![UNKNOWN.into()])),
            _ => stored(name).or_else(|| self.assumed(name).map(|value| vec![value])),
        };
        for value in values.iter().flatten() {
            self.budget.work(1)?;
            self.budget.bytes(value.len())?;
        }
        Ok(values)
    }

    fn assumed(&self, name: &str) -> Option<String> {
        if matches!(name, "SHELL" | "BASH") {
            return Some("/bin/bash".to_owned());
        }
        let (_, value) = self.place.variables.iter().find(|(known, _)| *known == name)?;
        Some(path::resolve(&self.place.home, value))
    }

    fn split(&mut self, word: &Word, braces: bool) -> Result<Vec<String>> {
        let (mut fields, mut open) = (Vec::new(), None::<String>);
        for (index, part) in word.iter().enumerate() {
            let splits =
                matches!(part, Part::Parameter { quoted: false, .. } | Part::Output { quoted: false, .. });
            for (position, mut value) in self.values(part, index == 0)?.into_iter().enumerate() {
                if position > 0 {
                    fields.extend(open.take());
                }
                if braces && matches!(part, Part::Bare(_)) {
                    self.budget.work(value.len() / 4)?;
                    value = value.chars().map(|c| swap(c, ['{', ',', '}'], [OPEN, COMMA, CLOSE])).collect();
                }
                if !splits {
                    open = Some(open.unwrap_or_default() + &value);
                    continue;
                }
                for (position, piece) in value.split([' ', '\t', '\n']).enumerate() {
                    self.budget.work(1)?;
                    if position > 0 {
                        fields.extend(open.take());
                    }
                    if !piece.is_empty() {
                        open.get_or_insert_default().push_str(piece);
                    }
                }
            }
        }
        fields.extend(open);
        Ok(fields)
    }

    /// What a part stands for: one text, or the items of an array.
    fn values(&mut self, part: &Part, starts_word: bool) -> Result<Vec<String>> {
        let text = match part {
            Part::Bare(text) if starts_word => self.expand_tilde(text)?,
            Part::Bare(text) | Part::Quoted(text) => text.clone(),
            Part::Parameter { name, operator, operand, .. } => {
                return self.parameter(name, operator, operand);
            }
            Part::Output { script, .. } => {
                let mut output = self.subshell(&|shell| shell.script(script, ""))?;
                output.truncate(output.trim_end_matches('\n').len());
                output
            }
            Part::Process(script) => {
                let output = self.subshell(&|shell| shell.script(script, ""))?;
                let pipe = format!("/dev/fd/{}", 63 + self.written.len());
                self.write(&pipe, output);
                pipe
            }
            Part::Opaque(inner) => self.nested(|shell| shell.text(inner)).map(|_| UNKNOWN.into())?,
        };
        self.budget.work(1)?;
        self.budget.bytes(text.len())?;
        Ok(vec![text])
    }

    fn expand_tilde(&mut self, text: &str) -> Result<String> {
        // Bash also expands `of=~/file`.
        let start = text.find("=~/").filter(|at| is_name(&text[..*at])).map_or(0, |at| at + 1);
        let Some(rest) = text[start..].strip_prefix('~') else { return Ok(text.to_owned()) };
        let (user, rest) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        let folder = match user {
            "" => self.variable("HOME")?.map_or_else(|| self.place.home.clone(), |home| home.concat()),
            "+" => self.scope.cwd.clone(),
            "root" => "/root".to_owned(),
            user if is_name(user) => path::resolve(&self.place.home, &format!("../{user}")),
            _ => return Ok(text.to_owned()),
        };
        Ok([&text[..start], &folder, rest].concat())
    }

    fn parameter(&mut self, name: &str, operator: &str, operand: &Word) -> Result<Vec<String>> {
        self.budget.work(4)?;
        let value = self.variable(name)?;
        let operand =
            if operand.is_empty() { String::new() } else { self.nested(|shell| shell.text(operand))? };
        let is_blank = |value: &Vec<String>| {
            value.iter().all(|text| text == temporary::FOLDER || text.chars().all(|c| c == UNSET))
        };
        let value = value.filter(|value| !(operator.starts_with(':') && is_blank(value)));
        Ok(vec![match (operator.trim_start_matches(':'), value) {
            ("?", value) if value.as_deref().is_none_or(is_vague) => {
                self.scope.set(name, checked(name));
                checked(name).to_owned()
            }
            ("=", None) => {
                self.scope.set(name, &operand);
                operand
            }
            ("-", None) | ("+", Some(_)) => operand,
            ("+", None) => String::new(),
            (_, None) if self.scope.exits_on_unset => checked(name).to_owned(),
            (_, None) if temporary::is_variable(name) => temporary::FOLDER.to_owned(),
            (_, None) => UNSET.into(),
            ("%" | "%%" | "#" | "##", Some(value)) => {
                let value = value.concat();
                self.budget
                    .work(value.len().saturating_mul(value.len()).saturating_mul(operand.len()) / 256)?;
                trim(&value, operator, &operand)
            }
            (_, Some(value)) => return Ok(value),
        }])
    }

    fn expand_braces(&mut self, field: String, fields: &mut Vec<String>) -> Result<()> {
        let mut pending = vec![field];
        while let Some(field) = pending.pop() {
            self.budget.work(2 + field.len() / 8)?;
            let innermost =
                field.rsplit_once(OPEN).and_then(|(head, rest)| Some((head, rest.split_once(CLOSE)?)));
            let Some((head, (inside, tail))) = innermost else {
                let restore = |c| swap(c, [OPEN, COMMA, CLOSE], ['{', ',', '}']);
                fields.push(field.chars().map(restore).collect());
                continue;
            };
            // The ends of a range stand for all of it.
            let choices = match inside.split_once("..") {
                _ if inside.contains(COMMA) => inside.split(COMMA).map(str::to_owned).collect(),
                Some((first, last)) if !inside.contains('/') => vec![first.to_owned(), last.to_owned()],
                _ => vec![format!("{{{inside}}}")],
            };
            self.budget.work(choices.len().saturating_mul(1 + field.len() / 64))?;
            pending.extend(choices.iter().rev().map(|choice| [head, choice, tail].concat()));
        }
        Ok(())
    }
}

/// The value of a variable that the command made sure is not empty.
fn checked(name: &str) -> &'static str {
    if temporary::is_variable(name) { "/tmp/\u{FDD0}" } else { SOME_NAME }
}

/// Whether nothing at all is known of a value.
fn is_vague(value: &[String]) -> bool {
    value.iter().all(|text| text == temporary::FOLDER || text.chars().all(|c| matches!(c, UNKNOWN | UNSET)))
}

fn swap(c: char, from: [char; 3], to: [char; 3]) -> char {
    from.into_iter().zip(to).find(|(from, _)| *from == c).map_or(c, |(_, to)| to)
}

/// `${value%glob}` and its kin.
fn trim(value: &str, operator: &str, glob: &str) -> String {
    // What is cut off a name that a glob stands for is not known.
    if glob != "/" && (value.contains('*') || !is_known(glob)) {
        return UNKNOWN.into();
    }
    let cuts = (0..=value.len()).filter_map(|at| value.split_at_checked(at));
    let mut kept = cuts.filter_map(|(head, tail)| match operator {
        "#" | "##" => path::matches(glob, head).then_some(tail),
        _ => path::matches(glob, tail).then_some(head),
    });
    if matches!(operator, "#" | "%%") { kept.next() } else { kept.next_back() }.unwrap_or(value).to_owned()
}
