//! Finds the secrets in a file of `[secrets]`, whichever of the usual formats it has.

use std::path::Path;

use anyhow::anyhow;
use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::Value;

use super::{assignments, finder::SHORTEST, words};
use crate::types::{
    json, secret_shapes,
    text::{self, ShowPath},
};

/// The shortest value that is a secret although its name does not say so.
const SHORTEST_UNNAMED: usize = 8;

/// Values that mean "no secret", or that are in every program that handles one.
const NO_SECRETS: [&str; 9] =
    ["true", "false", "null", "none", "undefined", "pass", "password", "secret", "token"];

const PEM_FENCE: &str = "-----";

struct Found {
    file_name: String,
    secrets: Vec<(String, String)>,
}

/// Returns the names and values of a file's secrets. A value without a name gets that of the file.
pub fn parse(path: &Path, text: &str) -> anyhow::Result<Vec<(String, String)>> {
    let text = text.replace("\r\n", "\n");
    let file_name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let lower = file_name.to_lowercase();
    let mut found = Found { file_name, secrets: Vec::new() };
    let lines: Vec<&str> =
        text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#')).collect();
    let first = lines.first().copied().unwrap_or_default();
    match json::parse(&text) {
        Ok(value) if first.starts_with(['{', '[']) => found.json("", &value),
        Err(error)
            if lower.ends_with(".json") && !lines.is_empty() || first == "{" || first.starts_with("{\"") =>
        {
            return Err(anyhow!("{} is not valid JSON: {error}; mend that line", path.shown()));
        }
        _ if lower.ends_with("netrc") || first.starts_with("machine ") => found.netrc(&text),
        _ if lower.contains("pgpass") || lines.iter().all(|line| is_pgpass(line)) => found.pgpass(&lines),
        _ => found.lines(&text, &lines),
    }
    // These may be in a comment, or in a format that has no parser here.
    for (range, name) in secret_shapes::find(&text) {
        if is_telling(&text[range.clone()]) && !text[range.clone()].contains(PEM_FENCE) {
            found.add(name, &text[range]);
        }
    }
    Ok(found.secrets)
}

/// Checks whether a part of a value, such as the password in a URL, is to be searched for without the rest.
pub fn is_telling(part: &str) -> bool {
    part.len() >= SHORTEST && !words::is_word(part)
}

fn is_pgpass(line: &str) -> bool {
    let fields: Vec<&str> = line.split(':').collect();
    fields.len() >= 5
        && !fields[0].contains(['=', ' '])
        && (fields[1] == "*" || fields[1].parse::<u16>().is_ok())
}

/// Returns the base64 of each PEM block. The fences are public, and source code often has them.
fn pem_bodies(text: &str) -> impl Iterator<Item = String> {
    text.split("-----BEGIN ").skip(1).filter_map(|block| {
        let body = block.split(PEM_FENCE).nth(1)?.replace("\\n", "\n");
        let lines = body.lines().map(str::trim).filter(|line| !line.is_empty() && !line.contains(':'));
        Some(lines.collect::<Vec<_>>().join("\n"))
    })
}

impl Found {
    fn add(&mut self, name: &str, value: &str) {
        if value.len() >= SHORTEST && !NO_SECRETS.iter().any(|word| word.eq_ignore_ascii_case(value)) {
            let name = if name.is_empty() { &self.file_name } else { name };
            let name = text::one_line(&text::clip(name, 100)).replace(['[', ']'], "_");
            self.secrets.push((name, value.to_owned()));
        }
    }

    /// Adds a value unless it is a plain setting.
    fn named(&mut self, name: &str, value: &str) {
        if value.contains("-----BEGIN ") {
            return pem_bodies(value).for_each(|body| self.add(name, &body));
        }
        let is_secret = secret_shapes::is_secret_name(name)
            || value.len() >= SHORTEST_UNNAMED
                && (!words::is_setting(name, value) || !secret_shapes::find_tokens(value).is_empty());
        if is_secret {
            self.add(name, value);
        }
        // Docker and npm keep `user:password` in base64.
        if name.ends_with("auth")
            && let Some(login) = STANDARD.decode(value).ok().and_then(|bytes| String::from_utf8(bytes).ok())
            && let Some((_, password)) = login.split_once(':')
        {
            self.add(name, password);
        }
    }

    fn json(&mut self, name: &str, value: &Value) {
        match value {
            Value::String(text) => self.named(name, text),
            Value::Number(number) => self.named(name, &number.to_string()),
            Value::Array(items) => items.iter().for_each(|item| self.json(name, item)),
            Value::Object(fields) => {
                for (key, field) in fields {
                    // In `{"name": "DB_PASSWORD", "value": "…"}`, the name is a field of its own.
                    let own_name = fields.get("name").and_then(Value::as_str).filter(|_| key == "value");
                    self.json(own_name.unwrap_or(key), field);
                }
            }
            Value::Null | Value::Bool(_) => {}
        }
    }

    fn netrc(&mut self, text: &str) {
        let mut rest = text;
        while let Some((word, after)) = rest.trim_start().split_once(char::is_whitespace) {
            rest = after.trim_start();
            if ["password", "account"].contains(&word) {
                self.add("", rest.split_whitespace().next().unwrap_or_default());
                if let Some((quoted, _)) = assignments::quoted(rest) {
                    self.add("", &assignments::unescape(quoted));
                }
            }
        }
    }

    fn pgpass(&mut self, lines: &[&str]) {
        for line in lines {
            let (mut colons, mut password, mut characters) = (0, String::new(), line.chars());
            while let Some(character) = characters.next() {
                match character {
                    ':' if colons < 4 => (colons, password) = (colons + 1, String::new()),
                    '\\' => password.extend(characters.next()),
                    _ => password.push(character),
                }
            }
            self.add("", &password);
        }
    }

    fn lines(&mut self, text: &str, lines: &[&str]) {
        let (assigned, others) = assignments::parse(text);
        let is_key = text.contains("-----BEGIN ");
        for (name, value) in &assigned {
            self.named(name, value);
        }
        pem_bodies(text).for_each(|body| self.add("", &body));
        // A password may have an equals sign in it.
        let is_one_value = matches!(&assigned[..], [(name, _), ..] if lines.len() == 1
            && !lines[0].contains(' ')
            && name.contains(char::is_lowercase)
            && !secret_shapes::is_secret_name(name));
        if assigned.is_empty() && !is_key || is_one_value {
            lines.iter().for_each(|line| self.add("", line));
        } else if !is_key {
            let words = others.iter().flat_map(|line| line.split([' ', '\t', '"', '\'']));
            words
                .filter(|word| word.len() >= 12 && !words::is_plain(word.as_bytes()))
                .for_each(|word| self.add("", word));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn values(name: &str, text: &str) -> Vec<String> {
        parse(Path::new(name), text).unwrap().into_iter().map(|(_, value)| value).collect()
    }

    #[test]
    fn the_usual_credential_files_give_their_passwords_and_not_their_users() {
        for (name, text, password) in [
            (".netrc", "machine example.com\n  login postgres\n  password swordfish\n", "swordfish"),
            ("logins", "machine example.com login postgres password \"sword \\\"fish\"", "sword \"fish"),
            (".pgpass", "# note\nlocalhost:5432:*:postgres:sword\\:fish\n", "sword:fish"),
            (".npmrc", "user=postgres\n//registry.example.com/:_authToken=swordfish\n", "swordfish"),
            ("keys.json", r#"{"Db": {"User": "postgres", "Password": "sword\/fish"}}"#, "sword/fish"),
            ("config.json", r#"{"auths": {"a": {"auth": "cG9zdGdyZXM6c3dvcmRmaXNo"}}}"#, "swordfish"),
            ("credentials", "[default]\nuser = postgres\naws_secret_access_key = swordfish\n", "swordfish"),
            ("db.yml", "db:\n  user: postgres\n  password: >-\n    swordfish\n", "swordfish"),
            ("password", "hunter2\n", "hunter2"),
            ("password", "sword=fish\n", "sword=fish"),
        ] {
            let values = values(name, text);
            assert!(values.contains(&password.to_owned()), "{text}: {values:?}");
            assert!(!values.contains(&"postgres".to_owned()), "{text}: {values:?}");
        }
    }

    #[test]
    fn broken_json_is_an_error_that_names_its_line() {
        let error = parse(Path::new("keys"), "{\n  \"a\": \"b\"\n  \"c\": \"d\"\n}").unwrap_err().to_string();
        assert!(error.contains("keys is not valid JSON") && error.contains("line 3"), "{error}");
    }
}
