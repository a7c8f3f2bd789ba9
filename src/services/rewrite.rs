//! Runs a command that rewrites files, such as a formatter, so that it can neither erase an edit nor leave half a
//! file. The command works on a copy, which takes the file's place only if the file is unchanged.

use std::{
    fs,
    io::Write,
    path::{Path, PathBuf},
};

use anyhow::Context;
use tempfile::TempDir;

use super::{
    execution::{self, Executed, Process},
    refusal::{Refusal, Reply, blocking},
    tree::SCRATCH_PREFIX,
    world::Output,
};
use crate::{
    confinement::command::CommandJail,
    jail::report::Refused,
    platform::{
        files, nonblocking,
        swap::{Swap, swap_if_unchanged},
    },
    store::file,
    types::{
        command_grant::CommandGrant,
        text::{ShowPath, among},
    },
};

const FILE_LIMIT: usize = 16 * 1024 * 1024;

/// The most bytes that are formatted through standard input, so that the output is never cut.
const PIPED_LIMIT: usize = execution::KEPT_PER_END / 2;

/// The flags with which a linter mends what it finds.
const FIX_FLAGS: [&str; 5] = ["--fix", "--write", "--autocorrect", "--auto-correct", "--in-place"];

/// The formatters that take standard input, each with the flag that names the file. Their settings can depend on a
/// file's path, and `rustfmt` would follow a copy's modules.
const PIPED: [(&[&str], Option<&str>); 4] = [
    (&["black"], Some("--stdin-filename")),
    (&["ruff", "format"], Some("--stdin-filename")),
    (&["prettier"], Some("--stdin-filepath")),
    (&["rustfmt"], None),
];

/// The words that may come before such a formatter, and print nothing themselves.
const LAUNCHERS: &str = "npx --no-install uvx uv poetry pdm pipenv run --no-sync python python3 -m";

/// The flags that leave the formatted text as the only output, without and with a value.
const PLAIN_FLAGS: &str = "-q --quiet --write -w --fast --safe -S --skip-string-normalization -C --preview \
    --skip-magic-trailing-comma --force-exclude --no-cache --ignore-unknown -u --single-quote --no-semi";
const VALUE_FLAGS: &str = "--line-length --target-version -t --config --config-path --edition --style-edition \
    --ignore-path --log-level --print-width --tab-width --plugin";

fn fixes(command: &CommandGrant) -> bool {
    command.argv.iter().any(|word| FIX_FLAGS.iter().any(|flag| word.starts_with(flag)))
}

pub fn is_needed(command: &CommandGrant) -> bool {
    !command.files.is_empty() && (command.rewrites || fixes(command))
}

/// Returns the argv that formats `file` from standard input to standard output, if this is known to do the same.
fn piped(argv: &[String], file: &str) -> Option<Vec<String>> {
    let names: Vec<&str> = argv.iter().map(|word| word.rsplit('/').next().unwrap_or(word)).collect();
    let start = names.iter().position(|name| !among(name, LAUNCHERS))?;
    let (words, name_flag) = PIPED.iter().find(|(words, _)| names[start..].starts_with(words))?;
    let mut flags = argv[start + words.len()..].iter();
    while let Some(word) = flags.next() {
        let (flag, has_value) = word.split_once('=').map_or((&**word, false), |(flag, _)| (flag, true));
        if among(flag, VALUE_FLAGS) && (has_value || flags.next().is_some()) || among(word, PLAIN_FLAGS) {
            continue;
        }
        return None;
    }
    let is_write = |word: &&String| *word == "--write" || *word == "-w";
    // Without that flag, Prettier changes no file.
    if words[0] == "prettier" && !argv.iter().any(|word| is_write(&word)) {
        return None;
    }
    let mut argv: Vec<String> = argv.iter().filter(|word| !is_write(word)).cloned().collect();
    argv.extend(name_flag.map(|flag| format!("{flag}={file}")));
    argv.extend((words[0] == "black").then(|| "-".to_owned()));
    Some(argv)
}

/// A file's copy, under the same name in a folder beside it, where a formatter finds the same settings.
struct FileCopy {
    original: PathBuf,
    bytes: Vec<u8>,
    path: PathBuf,
    folder: TempDir,
}

impl FileCopy {
    fn of(original: &str, workspace: &Path) -> anyhow::Result<Self> {
        let original = PathBuf::from(original);
        let (parent, name) = original.parent().zip(original.file_name()).context("it is no file")?;
        let bytes = read_beneath(workspace, &original, FILE_LIMIT)?;
        let prefix = format!("{SCRATCH_PREFIX}{}-", std::process::id());
        let folder = tempfile::Builder::new().prefix(&prefix).tempdir_in(parent)?;
        let path = folder.path().join(name);
        fs::File::create_new(&path)?.write_all(&bytes)?;
        Ok(Self { original, bytes, path, folder })
    }

    /// Makes the copy the file, if the command has changed the copy and nobody has changed the file.
    /// `printed` is the new content, if the command printed it instead.
    fn swap(&self, printed: Option<&str>, workspace: &Path) -> anyhow::Result<()> {
        // The command could write all around the copy, and the host must not act on a file outside for it.
        anyhow::ensure!(self.path.canonicalize()? == self.path, "the command left a link in its place");
        if let Some(text) = printed {
            fs::remove_file(&self.path)?;
            fs::File::create_new(&self.path)?.write_all(text.as_bytes())?;
        }
        let new = read_beneath(workspace, &self.path, 4 * FILE_LIMIT)?;
        let is_emptied = new.is_empty() && !self.bytes.trim_ascii().is_empty();
        if new == self.bytes || is_emptied {
            return Ok(());
        }
        if swap_if_unchanged(&self.original, &self.path, &self.bytes)? == Swap::Conflict {
            let kept = self.original.with_added_extension(format!("conflict-{}", fastrand::u16(..)));
            fs::rename(&self.path, &kept)?;
            anyhow::bail!("two edits met while it was replaced; one of them is in {}", kept.shown());
        }
        Ok(())
    }
}

fn read_beneath(workspace: &Path, path: &Path, limit: usize) -> anyhow::Result<Vec<u8>> {
    Ok(file::read_open(&files::open_beneath(workspace, path.strip_prefix(workspace)?)?, limit)?)
}

/// Deletes the copies that a host left beside a file when it was killed.
fn remove_stale_copies(folder: &Path) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let name = entry.file_name().to_string_lossy().into_owned();
        let owner = name.strip_prefix(SCRATCH_PREFIX).and_then(|rest| rest.split('-').next()?.parse().ok());
        if owner.is_some_and(|pid| !nonblocking::is_running(pid)) {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}

pub async fn run(command: &CommandGrant, jail: &CommandJail, dir: &Path) -> Reply<Executed> {
    // The host puts the command's bytes in place, which must not let it change more than its jail does.
    if let Some(file) = command.files.iter().map(Path::new).find(|file| !jail.may_write(file)) {
        if jail.protects(file) {
            return Err(Refusal::not_granted(format!("changing {}, which holds settings", file.shown())));
        }
        let blame = jail.blame(&[Refused::Write(file.to_owned())], &[]);
        return Ok(Executed { output: Output::default(), obstacle: blame.map(Into::into) });
    }
    let (files, workspace) = (command.files.clone(), jail.workspace.clone());
    let copies: Vec<FileCopy> = blocking(move || {
        let folders: std::collections::BTreeSet<_> =
            files.iter().filter_map(|file| Path::new(file).parent()).collect();
        folders.into_iter().for_each(remove_stale_copies);
        files
            .iter()
            .map(|file| Ok(FileCopy::of(file, &workspace).with_context(|| format!("cannot copy {file}"))?))
            .collect()
    })
    .await?;
    let scratch = &Vec::from_iter(copies.iter().map(|copy| copy.folder.path().to_owned()));
    let piped_argvs: Option<Vec<_>> = (copies.iter().zip(&command.files))
        .map(|(copy, file)| {
            piped(&command.argv, file)
                .filter(|_| copy.bytes.len() <= PIPED_LIMIT && str::from_utf8(&copy.bytes).is_ok())
        })
        .collect();
    let (mut output, mut obstacle) = (Output { status: Some(0), ..Output::default() }, None);
    let (mut is_done, mut printed) = (Vec::new(), Vec::new());
    if let Some(argvs) = piped_argvs {
        for (copy, argv) in copies.iter().zip(argvs) {
            // A formatter that is not told the file's name looks for its settings from its own folder on.
            let is_told = argv.iter().any(|word| word.starts_with("--stdin-file"));
            let dir = copy.original.parent().filter(|_| !is_told).unwrap_or(dir);
            let process = Process { argv, dir, input: Some(&copy.bytes), scratch };
            let Executed { output: one, obstacle: met } = execution::execute(process, command, jail).await?;
            is_done.push(one.status == Some(0) && one.stdout.len() < 2 * execution::KEPT_PER_END);
            if one.status != Some(0) {
                (output.status, obstacle) = (one.status, obstacle.or(met));
                output.stderr += &format!("{}: {}", copy.original.shown(), one.stderr);
            }
            printed.push(one.stdout);
        }
    } else {
        let paths = copies.iter().map(|copy| copy.path.to_string_lossy().into_owned());
        let argv = command.argv.iter().cloned().chain(paths).collect();
        Executed { output, obstacle } =
            execution::execute(Process { argv, dir, input: None, scratch }, command, jail).await?;
        // A linter that mends some of its findings exits with 1 for the others.
        let is_whole = output.status == Some(0) || output.status == Some(1) && !command.rewrites;
        is_done = vec![is_whole && !obstacle.as_ref().is_some_and(|met| met.is_cause); copies.len()];
    }
    let workspace = jail.workspace.clone();
    blocking(move || {
        for (index, (copy, is_done)) in copies.iter().zip(is_done).enumerate() {
            let folder = format!("{}/", copy.folder.path().file_name().unwrap_or_default().to_string_lossy());
            (output.stdout, output.stderr) =
                (output.stdout.replace(&folder, ""), output.stderr.replace(&folder, ""));
            if is_done && let Err(error) = copy.swap(printed.get(index).map(String::as_str), &workspace) {
                output.status = Some(1);
                output.stderr += &format!("\nhookcage: {}: {error:#}\n", copy.original.shown());
            }
        }
        Ok(Executed { output, obstacle })
    })
    .await
}

#[cfg(test)]
mod tests {
    use super::*;

    fn through_pipe(line: &str) -> Option<String> {
        piped(&shell_words::split(line).unwrap(), "/p/a").map(|argv| argv.join(" "))
    }

    #[test]
    fn standard_input_is_used_only_where_the_output_is_surely_the_formatted_file() {
        assert_eq!(
            through_pipe("python3 -m black -q").unwrap(),
            "python3 -m black -q --stdin-filename=/p/a -"
        );
        assert_eq!(through_pipe("npx prettier --write").unwrap(), "npx prettier --stdin-filepath=/p/a");
        assert_eq!(through_pipe("/bin/rustfmt --edition 2024").unwrap(), "/bin/rustfmt --edition 2024");
        for line in [
            "black --diff",
            "ruff check --fix",
            "prettier",
            "prettier --write .",
            "yarn prettier -w",
            "gofmt -w",
        ] {
            assert_eq!(through_pipe(line), None, "{line}");
        }
    }
}
