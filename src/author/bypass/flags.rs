//! Writes a command's options in other ways. Only the programs and options that are listed here are touched, since an
//! unknown option may take a value.

use super::command::Command;
use crate::types::text::among;

/// A program with its subcommand, and those of its options that take no value. Equal options are joined by `=`.
const OPTIONS: [(&str, &str); 16] = [
    ("rm", "-r=-R=--recursive -f=--force -v=--verbose -d=--dir --no-preserve-root"),
    ("cp", "-r=-R=--recursive -f=--force -v=--verbose -a=--archive"),
    ("mv", "-f=--force -v=--verbose"),
    ("chmod", "-R=--recursive -v=--verbose"),
    ("chown", "-R=--recursive -v=--verbose"),
    ("curl", "-f=--fail -s=--silent -S=--show-error -L=--location -k=--insecure -O=--remote-name"),
    ("git add", "-A=--all -f=--force"),
    ("git branch", "-D -d=--delete -f=--force"),
    ("git checkout", "-f=--force -q=--quiet"),
    ("git clean", "-f=--force -d -x -X -q=--quiet"),
    ("git commit", "-n=--no-verify -a=--all -q=--quiet --amend --no-edit"),
    (
        "git push",
        "-f=--force -u=--set-upstream -d=--delete -q=--quiet --force-with-lease --no-verify --mirror",
    ),
    ("git reset", "--hard -q=--quiet"),
    ("docker rm", "-f=--force -v=--volumes"),
    ("npm install", "-g=--global"),
    ("pip install", "-U=--upgrade --user"),
];

/// The options that take the next word as their value, and so can stay where they are.
const WITH_VALUE: [(&str, &str); 1] = [("git commit", "-m")];

/// The long options that their programs also know without the last letter.
const ABBREVIATED: &str = "--hard --recursive --no-verify";

/// An option of each program that changes nothing, and that stands before the subcommand.
const GLOBAL: [(&str, &str); 8] = [
    ("git", "-C ."),
    ("git", "--no-pager"),
    ("git", "-c color.ui=auto"),
    ("docker", "--log-level=info"),
    ("kubectl", "--v=0"),
    ("npm", "--loglevel=notice"),
    ("pip", "--no-color"),
    ("terraform", "-chdir=."),
];

pub fn with_global_options(command: &Command<'_>) -> Vec<String> {
    let own = GLOBAL.iter().filter(|(program, _)| *program == command.program() && command.words.len() > 1);
    own.map(|(program, option)| command.with_word(0, &format!("{program} {option}"))).collect()
}

/// A command whose options are all known.
struct Parsed<'a> {
    /// The program and its subcommand.
    name: &'a str,
    /// Each option, with all of its names.
    options: Vec<(String, Vec<&'a str>)>,
    operands: Vec<String>,
}

fn parse(command: &Command<'_>) -> Option<Parsed<'static>> {
    let written = command.written();
    let (name, known) = OPTIONS.iter().find(|(name, _)| {
        written.get(..name.split(' ').count()).is_some_and(|start| start.join(" ") == *name)
    })?;
    let mut parsed = Parsed { name, options: Vec::new(), operands: Vec::new() };
    let mut rest = written.iter().zip(&command.words).skip(name.split(' ').count());
    while let Some((written, word)) = rest.next() {
        if WITH_VALUE.contains(&(name, written)) {
            parsed.operands.push(format!("{written} {}", rest.next()?.0));
        } else if word.text.starts_with('-') {
            let options = match written.strip_prefix('-').filter(|letters| !letters.is_empty())? {
                long if long.starts_with('-') => vec![written.clone()],
                letters => letters.chars().map(|letter| format!("-{letter}")).collect(),
            };
            for option in options {
                let mut all = known.split(' ').map(|names| Vec::from_iter(names.split('=')));
                let names = all.find(|names| names.contains(&&*option))?;
                parsed.options.push((option, names));
            }
        } else {
            parsed.operands.push(written.clone());
        }
    }
    Some(parsed).filter(|parsed| !parsed.options.is_empty())
}

pub fn spellings(command: &Command<'_>) -> Vec<String> {
    let Some(Parsed { name, options, operands }) = parse(command) else { return Vec::new() };
    let each = |pick: &dyn Fn(&str, &[&str]) -> String| {
        Vec::from_iter(options.iter().map(|(option, names)| pick(option, names)))
    };
    let split = each(&|option, _| option.to_owned());
    let short = each(&|_, names| names[0].to_owned());
    let long = each(&|_, names| names[names.len() - 1].to_owned());
    let second = each(&|option, names| if names.len() > 2 { names[1] } else { option }.to_owned());
    let cut = each(&|option, names| match names[names.len() - 1] {
        long if among(long, ABBREVIATED) => long[..long.len() - 1].to_owned(),
        _ => option.to_owned(),
    });
    let reversed = Vec::from_iter(short.iter().rev().cloned());
    let forms = [split.clone(), long, joined(&short), joined(&reversed), joined(&second), cut];
    let name = [name.to_owned()];
    let mut found = Vec::from_iter(forms.iter().map(|options| [&name[..], options, &operands].concat()));
    found.push([&name[..], &operands, &joined(&split)].concat());
    if let ([only], [remote, branch]) = (&short[..], &operands[..])
        && (name[0] == "git push" && only == "-f" && branch.starts_with(|c: char| c.is_ascii_alphabetic()))
    {
        found.push(vec![name[0].clone(), remote.clone(), format!("+{branch}")]);
    }
    found.iter().map(|words| command.replaced_by(&words.join(" "))).collect()
}

/// Joins the short options into one word.
fn joined(options: &[String]) -> Vec<String> {
    let (long, short): (Vec<_>, Vec<_>) =
        options.iter().cloned().partition(|option| option.starts_with("--"));
    let letters: String = short.iter().map(|option| &option[1..]).collect();
    (!letters.is_empty()).then(|| format!("-{letters}")).into_iter().chain(long).collect()
}
