//! Finds skills, and implements `load_skill`, the tool with which the model reads one.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, ensure};
use async_trait::async_trait;
use serde_json::{Value, json};

use super::{
    front_matter::{self, FrontMatter},
    reader::{self, Folder, Reader},
};
use crate::{
    agent::toolbox::Runner,
    config::merged::SecretSources,
    provider::conversation::ToolSpec,
    store::home::Home,
    types::{
        action::{self, Base},
        event::Event,
        json,
        text::{self, ShowPath},
    },
};

pub const TOOL: &str = "load_skill";

/// Where a project keeps skills. Only the first counts in the home folder.
const SKILL_FOLDERS: [&str; 3] = [".agents/skills", ".goose/skills", ".claude/skills"];

/// The most `SKILL.md` files that a session reads.
const SKILL_LIMIT: usize = 128;

/// The most bytes of a file that `load_skill` returns.
const FILE_LIMIT: usize = 32 * 1024;

/// The most entries of a skill's folder that are searched for files to list.
const LISTING_LIMIT: usize = 100;

struct Skill {
    about: FrontMatter,
    /// The real paths of its folder and of its `SKILL.md`.
    folder: PathBuf,
    file: PathBuf,
}

pub struct Skills {
    found: Vec<Skill>,
    home: Home,
    secrets: SecretSources,
}

pub fn tool_spec() -> ToolSpec {
    let name = json!({
        "type": "string",
        "description": "The name of a skill, or NAME/PATH for another file in that skill's folder",
    });
    ToolSpec {
        name: TOOL.to_owned(),
        description: "Returns the instructions of a skill that the system prompt lists, or one of its files."
            .to_owned(),
        schema: json!({ "type": "object", "properties": { "name": name }, "required": ["name"] }),
    }
}

impl Skills {
    pub(super) fn new(home: &Home, secrets: &SecretSources) -> Self {
        Self { found: Vec::new(), home: home.clone(), secrets: secrets.clone() }
    }

    /// Adds the skills of these folders. Of two with one name, the one in the later folder wins.
    pub(super) fn discover(&mut self, reader: &Reader, folders: &[Folder], notices: &mut Vec<String>) {
        let mut files =
            folders.iter().rev().flat_map(|folder| skill_files(folder).map(move |file| (file, folder)));
        for (file, folder) in files.by_ref().take(SKILL_LIMIT) {
            match Skill::read(reader, &file, folder) {
                Ok(skill) if self.named(&skill.about.name).is_ok() => {}
                Ok(skill) => self.found.push(skill),
                Err(why) => notices.push(format!("The skill {} is left out: {why}.", file.shown())),
            }
        }
        if let Some((file, _)) = files.next() {
            let first = file.shown();
            let notice =
                format!("A session has at most {SKILL_LIMIT} skills, so those from {first} on are left out.");
            notices.insert(0, notice);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.found.is_empty()
    }

    /// Returns the section of the system prompt that lists the skills. Their descriptions share `limit` bytes.
    pub(super) fn listing(&self, limit: usize) -> String {
        if self.is_empty() {
            return String::new();
        }
        let mut section =
            format!("\n\n# Skills\n\nWhen a skill fits the task, read it with `{TOOL}` first.\n");
        for Skill { about, .. } in &self.found {
            let description = text::clip(&about.description, limit / self.found.len());
            section += &format!("\n- {}: {description}", about.name);
        }
        section
    }

    /// Returns the `read` action of a call to the tool, so that guards judge it like any other read of that file.
    pub fn actions(&self, arguments: &Value) -> Option<Value> {
        let (skill, other) = self.requested(arguments).ok()?;
        let path = other.map_or_else(|| skill.file.clone(), |path| skill.folder.join(path));
        let read = Event::pre_tool_call("skills.read_file", json!({ "path": path.to_string_lossy() }));
        Some(action::of_event(&read, Base { cwd: &skill.folder, home: &skill.folder }, &[]).into())
    }

    fn named(&self, name: &str) -> anyhow::Result<&Skill> {
        self.found.iter().find(|skill| skill.about.name == name).with_context(|| {
            let names: Vec<&str> = self.found.iter().map(|skill| skill.about.name.as_str()).collect();
            format!("`name` must be one of {}", names.join(", "))
        })
    }

    /// Returns the skill that a call names, and the path of another file in it if there is one.
    fn requested<'a>(&self, arguments: &'a Value) -> anyhow::Result<(&Skill, Option<&'a str>)> {
        let wanted = json::text(&arguments["name"]).trim();
        let (name, path) = wanted.split_once('/').unwrap_or((wanted, ""));
        Ok((self.named(name)?, Some(path).filter(|path| !path.is_empty())))
    }

    fn load(&self, arguments: &Value) -> anyhow::Result<String> {
        let (skill, other) = self.requested(arguments)?;
        let reader = Reader::new(&self.home, &self.secrets);
        match other {
            Some(path) => {
                let content = reader.read(&skill.locate(&reader, path.as_ref())?, FILE_LIMIT)?;
                Ok(text::clip(&content, FILE_LIMIT).into_owned())
            }
            None => skill.instructions(&reader),
        }
    }
}

#[async_trait]
impl Runner for Skills {
    async fn run(&self, _: &str, arguments: Value) -> Result<String, String> {
        self.load(&arguments).map_err(|why| format!("Nothing was loaded: {why}."))
    }
}

fn skill_files(folder: &Folder) -> impl Iterator<Item = PathBuf> {
    let names = if folder.is_users { &SKILL_FOLDERS[..1] } else { &SKILL_FOLDERS[..] };
    names.iter().flat_map(|name| {
        let entries = fs::read_dir(folder.path.join(name)).into_iter().flatten().flatten();
        let mut dirs: Vec<PathBuf> = entries.map(|entry| entry.path()).collect();
        dirs.sort();
        dirs.into_iter().filter_map(|dir| reader::file_named(&dir, "SKILL.md"))
    })
}

impl Skill {
    fn read(reader: &Reader, path: &Path, folder: &Folder) -> anyhow::Result<Self> {
        let file = reader.follow(path, folder)?;
        let about = front_matter::parse(&reader.read(&file, front_matter::SIZE_LIMIT)?)?;
        Ok(Self { about, folder: path.with_file_name("").canonicalize()?, file })
    }

    /// Returns the real path of another file of the skill, if it may be read.
    fn locate(&self, reader: &Reader, path: &Path) -> anyhow::Result<PathBuf> {
        let real = self.folder.join(path).canonicalize().ok().filter(|real| real.starts_with(&self.folder));
        let real = real.context("the skill's folder has no such file")?;
        ensure!(!reader.is_secret(&real, &self.folder), "that is a secret file");
        Ok(real)
    }

    /// Returns the body of the `SKILL.md`, and a list of the skill's other files.
    fn instructions(&self, reader: &Reader) -> anyhow::Result<String> {
        ensure!(
            self.file.canonicalize()? == self.file,
            "a link has replaced the skill since the session began"
        );
        let content = reader.read(&self.file, FILE_LIMIT)?;
        let body = front_matter::split(&content).map_or(content.as_str(), |(_, body)| body);
        let mut result = text::clip(body.trim(), FILE_LIMIT).into_owned();
        let mut walk = ignore::WalkBuilder::new(&self.folder);
        walk.standard_filters(false).hidden(true).sort_by_file_name(Ord::cmp);
        let mut files = String::new();
        for entry in walk.build().flatten().take(LISTING_LIMIT) {
            if let Ok(path) = entry.path().strip_prefix(&self.folder)
                && self.locate(reader, path).is_ok_and(|real| real.is_file() && real != self.file)
            {
                files += &format!("\n- {}/{}", self.about.name, text::one_line(&path.to_string_lossy()));
            }
        }
        if !files.is_empty() {
            let folder = text::one_line(&self.folder.to_string_lossy());
            result += &format!("\n\nThe skill's folder is {folder}. `{TOOL}` also takes these names:{files}");
        }
        Ok(result)
    }
}
