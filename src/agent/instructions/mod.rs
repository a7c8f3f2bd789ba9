//! Finds a session's `AGENTS.md` files and skills, and writes the part of the system prompt that holds them.

mod front_matter;
mod reader;
pub mod skills;

use std::path::Path;

use crate::{
    agent::context::BYTES_PER_TOKEN,
    config::{checkout::Checkout, merged::SecretSources},
    store::home::{self, Home},
    types::{
        quantity::Size,
        text::{self, ShowPath},
    },
};
use reader::{Folder, Reader};
use skills::Skills;

/// The most bytes of all `AGENTS.md` files together, and likewise of the skills' descriptions.
const TEXT_LIMIT: usize = 128 * 1024;

/// The most problems that are reported one by one. A repository could otherwise flood the person with them.
const NOTICE_LIMIT: usize = 8;

pub struct Instructions {
    /// The text to append to the system prompt. It is empty if nothing was found.
    pub text: String,
    pub skills: Skills,
    /// Says which files were left out or cut short, and why.
    pub notices: Vec<String>,
}

impl Instructions {
    pub fn find(cwd: &Path, home: &Home, secrets: &SecretSources, context_tokens: u32) -> Self {
        // No compaction shrinks the system prompt, so each part may take only a quarter of a small window.
        let limit = TEXT_LIMIT.min((u64::from(context_tokens) * BYTES_PER_TOKEN / 4) as usize);
        let (reader, folders) = (Reader::new(home, secrets), folders(cwd));
        let mut notices = Vec::new();
        let mut text = read_agents_files(&reader, &folders, limit, &mut notices);
        let mut skills = Skills::new(home, secrets);
        skills.discover(&reader, &folders, &mut notices);
        text += &skills.listing(limit);
        if notices.len() > NOTICE_LIMIT {
            let more = notices.split_off(NOTICE_LIMIT - 1).len();
            notices.push(format!("{more} more skills or AGENTS.md files are left out."));
        }
        let notices = notices.iter().map(|notice| text::one_line(&text::clip(notice, 600))).collect();
        Self { text, skills, notices }
    }
}

/// Returns the home folder, and then the folders from the checkout's root down to `cwd`.
fn folders(cwd: &Path) -> Vec<Folder> {
    let (user, cwd) = (home::real_user_dir(), cwd.canonicalize().unwrap_or_else(|_| cwd.to_owned()));
    let root = Checkout::around(&cwd).map_or_else(|| cwd.clone(), |checkout| checkout.root);
    let in_project = cwd.ancestors().take_while(|dir| dir.starts_with(&root) && *dir != user);
    let mut folders: Vec<_> =
        in_project.map(|dir| Folder { path: dir.to_owned(), root: root.clone(), is_users: false }).collect();
    if user.is_absolute() {
        folders.push(Folder { path: user.to_owned(), root: user.to_owned(), is_users: true });
    }
    folders.reverse();
    folders
}

fn read_agents_files(reader: &Reader, folders: &[Folder], limit: usize, notices: &mut Vec<String>) -> String {
    let (mut section, mut room) = (String::new(), limit);
    for folder in folders {
        let Some(path) = reader::file_named(&folder.path, "AGENTS.md") else { continue };
        let content = match reader.follow(&path, folder).and_then(|real| reader.read(&real, TEXT_LIMIT)) {
            Ok(content) if content.trim().is_empty() => continue,
            Ok(content) => content,
            Err(why) => {
                notices.push(format!("{} is left out: {why}.", path.shown()));
                continue;
            }
        };
        if content.len() > room {
            notices.push(format!(
                "{} is cut short, since the AGENTS.md files of this session may hold {} in all. Shorten them.",
                path.shown(),
                Size(limit as u64)
            ));
        }
        let kept = text::clip(&content, room);
        room = room.saturating_sub(kept.len());
        section += &format!("\n\n# Instructions from {}\n\n{}", text::one_line(&path.shown()), kept.trim());
    }
    section
}
