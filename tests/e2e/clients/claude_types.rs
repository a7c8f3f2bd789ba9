//! Checks the replacement of a withheld result against every result type that Claude Code declares.

use std::{collections::BTreeMap, iter::Peekable, vec::IntoIter};

use serde_json::{Map, Value, json};

use crate::support::*;

/// The part of TypeScript's types that `sdk-tools.d.ts` uses.
#[derive(Clone, Debug)]
enum Type {
    /// A primitive type, a literal, or the name of another type.
    Word(String),
    Union(Vec<Type>),
    /// The types of the first items, and the type of any further ones.
    List(Vec<Type>, Option<Box<Type>>),
    /// Each field's name, whether it is optional, and its type. The name of an index signature is `[`.
    Object(Vec<(String, bool, Type)>),
}

struct Parser(Peekable<IntoIter<String>>);

impl Parser {
    fn new(source: &str) -> Self {
        let (mut tokens, mut rest) = (Vec::new(), source.trim_start());
        while let Some(first) = rest.chars().next() {
            let is_word = |letter: char| letter.is_alphanumeric() || letter == '_';
            let end = match first {
                '/' => rest.find("*/").unwrap() + 2,
                '"' => rest[1..].find('"').unwrap() + 2,
                _ => rest.find(|letter| !is_word(letter)).unwrap_or(rest.len()).max(1),
            };
            tokens.extend((first != '/').then(|| rest[..end].to_owned()));
            rest = rest[end..].trim_start();
        }
        Self(tokens.into_iter().peekable())
    }

    fn eat(&mut self, token: &str) -> bool {
        self.0.next_if(|next| next == token).is_some()
    }

    fn union(&mut self) -> Type {
        self.eat("|");
        let mut options = vec![self.single()];
        while self.eat("|") {
            options.push(self.single());
        }
        Type::Union(options)
    }

    fn single(&mut self) -> Type {
        let mut parsed = match self.0.next().unwrap().as_str() {
            "(" => (self.union(), assert!(self.eat(")"))).0,
            "{" => self.object(),
            "[" => self.tuple(),
            word => Type::Word(word.to_owned()),
        };
        while self.eat("[") {
            assert!(self.eat("]"));
            parsed = Type::List(Vec::new(), Some(Box::new(parsed)));
        }
        parsed
    }

    fn object(&mut self) -> Type {
        let mut fields = Vec::new();
        while !self.eat("}") {
            let name = self.0.next().unwrap();
            if name == "[" {
                self.0.find(|token| token == "]");
            }
            let is_optional = self.eat("?") || name == "[";
            assert!(self.eat(":"), "{name}");
            fields.push((name, is_optional, self.union()));
            self.eat(";");
        }
        Type::Object(fields)
    }

    fn tuple(&mut self) -> Type {
        let (mut first, mut rest) = (Vec::new(), None);
        while !self.eat("]") {
            if self.eat(".") && self.eat(".") && self.eat(".") {
                let Type::List(_, item) = self.single() else { panic!("the rest of a tuple is not a list") };
                rest = item;
            } else {
                first.push(self.union());
            }
            self.eat(",");
        }
        Type::List(first, rest)
    }
}

impl Type {
    /// Returns values that together use every option of every union. All data is `hunter` or 424242.
    fn samples(&self, with_optional: bool) -> Vec<Value> {
        let combine = |parts: Vec<&Self>| {
            let all = Vec::from_iter(parts.iter().map(|part| part.samples(with_optional)));
            let count = all.iter().map(Vec::len).max().unwrap_or(1);
            Vec::from_iter(
                (0..count)
                    .map(|index| Vec::from_iter(all.iter().map(|some| some[index % some.len()].clone()))),
            )
        };
        match self {
            Self::Word(word) => vec![match word.as_str() {
                "string" => json!("hunter"),
                "number" => json!(424_242),
                "boolean" => json!(true),
                "unknown" => json!({ "hunter": [424_242], "type": "hunter" }),
                literal => literal.parse().expect(literal),
            }],
            Self::Union(options) => options.iter().flat_map(|option| option.samples(with_optional)).collect(),
            Self::List(first, rest) => {
                combine(first.iter().chain(rest.as_deref()).collect()).into_iter().map(Value::Array).collect()
            }
            Self::Object(fields) => {
                let used =
                    Vec::from_iter(fields.iter().filter(|(_, is_optional, _)| with_optional || !is_optional));
                let names = || used.iter().map(|(name, ..)| name.replace('[', "hunter"));
                let rows = combine(used.iter().map(|(.., field)| field).collect());
                rows.into_iter().map(|row| Map::from_iter(names().zip(row)).into()).collect()
            }
        }
    }

    fn accepts(&self, value: &Value) -> bool {
        match self {
            Self::Word(word) => match word.as_str() {
                "string" => value.is_string(),
                "number" => value.is_number(),
                "boolean" => value.is_boolean(),
                "unknown" => true,
                literal => literal.parse::<Value>().unwrap() == *value,
            },
            Self::Union(options) => options.iter().any(|option| option.accepts(value)),
            Self::List(first, rest) => value.as_array().is_some_and(|items| {
                let fits = |(index, item)| {
                    first.get(index).or(rest.as_deref()).is_some_and(|part: &Self| part.accepts(item))
                };
                items.len() >= first.len() && items.iter().enumerate().all(fits)
            }),
            Self::Object(fields) => value.as_object().is_some_and(|object| {
                let find = |key: &str| fields.iter().find(|(name, ..)| name == key);
                fields.iter().all(|(name, is_optional, _)| *is_optional || object.contains_key(name))
                    && object.iter().all(|(key, item)| {
                        find(key).or(find("[")).is_some_and(|(.., field)| field.accepts(item))
                    })
            }),
        }
    }
}

fn result_types() -> BTreeMap<String, Type> {
    let path = client_packages().join("@anthropic-ai/claude-code/sdk-tools.d.ts");
    let (mut parser, mut types) = (Parser::new(&std::fs::read_to_string(path).unwrap()), BTreeMap::new());
    while parser.0.any(|token| token == "export") {
        let name = parser.0.nth(1).unwrap();
        if name.ends_with("Output") {
            parser.eat("=");
            types.insert(name, parser.union());
        }
    }
    types
}

#[test]
#[ignore = "needs the clients"]
fn the_replacement_of_every_declared_result_is_valid_and_holds_none_of_its_data() {
    let fixture = Fixture::new();
    fixture.probe();
    fixture.config(
        "[[hook]]\nuse = 'probe.wasm'\ntimeout = '30s'\nevents = ['post_tool_call']\nconfig.answer = 'deny'",
    );
    let types = result_types();
    assert!(types.len() > 40 && types.contains_key("BashOutput"), "{:?}", types.keys());
    let mut wrong = Vec::new();
    for (name, declared) in &types {
        let tool = if name == "McpOutput" { "mcp__demo__echo" } else { name.trim_end_matches("Output") };
        let mut samples = declared.samples(true);
        for least in declared.samples(false) {
            if !samples.contains(&least) {
                samples.push(least);
            }
        }
        for sample in samples {
            assert!(declared.accepts(&sample), "{name}: {sample}");
            let payload = json!({ "cwd": fixture.project, "tool_name": tool, "tool_input": {}, "tool_response": sample });
            let answer =
                Run::of(&mut fixture.command(&["adapt", "claude", "PostToolUse"]), payload.to_string())
                    .json();
            let text = answer.to_string();
            if !declared.accepts(&answer["hookSpecificOutput"]["updatedToolOutput"])
                || text.contains("hunter")
                || text.contains("424242")
            {
                wrong.push(format!("{name}: {sample} became {text}"));
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}
