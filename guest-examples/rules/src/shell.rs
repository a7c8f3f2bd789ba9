//! Turns the steps of a shell command into subjects.

use std::{cell::RefCell, collections::BTreeMap, rc::Rc};

use hookcage_sdk::Event;
use shell_effects::{
    Access, Args, Place, Step, Touch, path,
    text::{UNKNOWN, among, is_known},
};

use crate::{
    options::PRINTERS,
    paths::File,
    program::Program,
    subject::{Item, Kind, Subject, Target, Text, names_of, place_of},
    written,
};

/// How many of the open redirections count as a program's own. The others are subjects by themselves.
const REDIRECTION_LIMIT: usize = 8;

const SHELLS: &str = "source . sh bash zsh dash ksh ash fish";

/// Programs that print variables for `eval` to set.
const SETUP_TOOLS: &str = "ssh-agent pyenv rbenv nodenv conda mamba micromamba direnv mise fnm brew opam";

/// Programs that take an address with no scheme.
const DOWNLOADERS: &str = "curl wget http https xh aria2c";

/// Programs to which an address is only text.
const FILTERS: &str = "grep egrep fgrep rg ag sed awk jq test [ export";

struct Collector<'a, 'p> {
    place: &'p Place<'p>,
    /// The folder whose branch the event gives.
    agent_folder: &'p str,
    branch: Option<Rc<str>>,
    /// The folders of `git init`.
    scratch: Vec<String>,
    subjects: Vec<Subject<'a>>,
    /// Each redirection that is open, with the place of its subject.
    open: Vec<usize>,
    /// For each program's subject, the subjects of its redirections.
    redirected: Vec<(usize, Vec<usize>)>,
    /// The text that each file gets, if a rule looks at that.
    texts: Option<BTreeMap<String, String>>,
    written: Vec<(String, Rc<Item<'a>>)>,
    /// The arguments and input of the last program that was given code.
    code: String,
}

pub fn subjects<'a>(command: &str, event: &Event, cwd: &str, needs_texts: bool) -> Vec<Subject<'a>> {
    let place = &place_of(event, cwd);
    let collector = RefCell::new(Collector {
        place,
        agent_folder: &event.cwd,
        branch: Some(event.branch.as_str().into()),
        scratch: Vec::new(),
        subjects: Vec::new(),
        open: Vec::new(),
        redirected: Vec::new(),
        texts: needs_texts.then(BTreeMap::new),
        written: Vec::new(),
        code: String::new(),
    });
    let traced = shell_effects::trace_in_detail(
        command,
        place,
        &mut |step| collector.borrow_mut().add(step),
        &mut |file, text| collector.borrow_mut().add_text(file, text),
    );
    let collector = collector.into_inner();
    let rest = traced.err().map(|why| Subject { unreadable: Some(why), ..collector.subject() });
    collector.finish().into_iter().chain(rest).collect()
}

impl<'a> Collector<'a, '_> {
    fn subject(&self) -> Subject<'a> {
        Subject { branch: self.branch.clone(), ..Subject::default() }
    }

    fn add(&mut self, step: &Step) {
        if step.program.chars().eq([UNKNOWN]) && step.args.is_empty() && self.follows_script() {
            return;
        }
        let (is_redirection, mut subject) =
            (among(step.program, "< >") && step.word.is_empty(), self.subject());
        for touch in step.files {
            self.add_file(touch, step, is_redirection, &mut subject);
        }
        if is_redirection {
            // Its own files are the last of those that are open.
            self.open.truncate(step.redirections.len().saturating_sub(step.files.len()));
            self.open.extend(step.files.iter().map(|_| self.subjects.len()));
            return self.subjects.push(subject);
        }
        self.open.truncate(step.redirections.len());
        self.redirected
            .push((self.subjects.len(), self.open.iter().rev().take(REDIRECTION_LIMIT).copied().collect()));
        let program = Program::of(step);
        subject
            .items
            .extend(addresses(&program).map(|url| Rc::new(Item::new(Kind::Fetch, Target::Url(url)))));
        if step.program == "git" {
            subject.branch = self.branch_of(step);
        }
        if self.texts.is_some() {
            for (file, text) in written::by_step(step, &mut self.code) {
                self.add_text(&file, &text);
            }
        }
        self.subjects.push(Subject { program: Some(program), ..subject });
    }

    /// Checks whether unknown code is that of a script, which no rule can see into, as with any other program.
    fn follows_script(&self) -> bool {
        let mut programs = self.subjects.iter().rev().filter_map(|subject| subject.program.as_ref());
        programs.next().is_some_and(|last| match last.name.as_str() {
            "eval" => programs.next().is_some_and(|before| among(&before.name, SETUP_TOOLS)),
            // With no command, `xargs` only prints its input.
            name => {
                (among(name, SHELLS) || name == "xargs")
                    && last.args.iter().all(|arg| !arg.starts_with(UNKNOWN))
            }
        })
    }

    fn add_file(&mut self, touch: &Touch, step: &Step, is_redirection: bool, subject: &mut Subject<'a>) {
        if among(&touch.path, "/dev/null /dev/stdin /dev/stdout /dev/stderr") {
            return;
        }
        let kind = if touch.access == Access::Read { Kind::Read } else { Kind::Write };
        // The paths of inline code are guesswork, in which much is unknown that is harmless.
        let is_guess = !is_redirection && step.word.is_empty();
        // What `git checkout "$x"` names is most likely a branch.
        let is_branch = step.program == "git"
            && Args::of_git(step.args)
                .1
                .split_first()
                .is_some_and(|(name, rest)| name == "checkout" && !rest.iter().any(|arg| arg == "--"));
        let may_doubt = kind == Kind::Write && !is_guess && !is_branch;
        let is_tree = touch.recursive && !matches!(touch.access, Access::Read | Access::Permissions);
        for name in names_of(&touch.path, touch.follows_link, self.place) {
            let file = File::new(&name, is_tree, true);
            let target = Target::File(if may_doubt { file.with_doubt() } else { file });
            let item = Rc::new(Item { is_redirection, ..Item::new(kind, target) });
            if kind == Kind::Write && self.texts.is_some() {
                self.written.push((touch.path.clone(), item.clone()));
            }
            subject.items.push(item);
        }
    }

    fn add_text(&mut self, file: &str, text: &str) {
        let Some(texts) = &mut self.texts else { return };
        let all = texts.entry(file.to_owned()).or_default();
        // After `>>`, the text is all that the file holds.
        match text.strip_prefix(all.as_str()) {
            Some(more) => all.push_str(more),
            None => all.extend(["\n", text]),
        }
    }

    /// Returns the branch that a git command works on, if that is known, and notes a change of branch.
    fn branch_of(&mut self, step: &Step) -> Option<Rc<str>> {
        let (global, rest) = Args::of_git(step.args);
        let folder =
            global.values("C").fold(step.cwd.to_owned(), |folder, next| path::resolve(&folder, next));
        let folder = self.place.real(&folder, true);
        let is_inside = |folder| path::below(&self.place.workspace, folder);
        let is_here = folder == self.agent_folder
            || is_inside(self.agent_folder)
                .and(is_inside(&folder))
                .is_some_and(|rest| !rest.contains("worktrees"));
        let (subcommand, args) = rest.split_first().map_or(("", rest), |(name, args)| (name.as_str(), args));
        if subcommand == "init" {
            let named = Args::parse(args, "b initial-branch").operands.first().copied().unwrap_or(".");
            self.scratch.push(path::resolve(&folder, named));
        }
        if !is_here || global.has("git-dir") {
            // No rule is about the branches of a repository that the command has just made elsewhere.
            return (!is_here && self.scratch.contains(&folder)).then(|| "".into());
        }
        match among(subcommand, "checkout switch").then(|| entered_branch(subcommand, args)).flatten() {
            Some(entered) => std::mem::replace(&mut self.branch, entered),
            None => self.branch.clone(),
        }
    }

    /// Gives each written file its text, and each redirection to the programs that it serves.
    fn finish(mut self) -> Vec<Subject<'a>> {
        let texts = self.texts.into_iter().flatten().map(|(file, text)| (file, Rc::new(Text::new(text))));
        let texts = Vec::from_iter(texts);
        for (file, item) in &self.written {
            if let Ok(at) = texts.binary_search_by(|(other, _)| other.cmp(file)) {
                item.text.get_or_init(|| texts[at].1.clone());
            }
        }
        let mut is_given = vec![false; self.subjects.len()];
        let depth = |subject: &Subject| subject.program.as_ref().map_or(0, |program| program.depth);
        for (at, redirections) in &self.redirected {
            // In `sudo make > log`, it is `make` that writes.
            let is_wrapper =
                self.subjects.get(at + 1).is_some_and(|next| depth(next) > depth(&self.subjects[*at]));
            for redirection in redirections.iter().filter(|_| !is_wrapper) {
                let items = self.subjects[*redirection].items.clone();
                self.subjects[*at].items.extend(items);
                is_given[*redirection] = true;
            }
        }
        self.subjects
            .into_iter()
            .zip(is_given)
            .filter(|(_, is_given)| !is_given)
            .map(|(subject, _)| subject)
            .collect()
    }
}

/// Returns the branch that `git checkout` or `git switch` enters, if it enters one. That is `None` if it is not known.
fn entered_branch(subcommand: &str, args: &[String]) -> Option<Option<Rc<str>>> {
    const CREATES: &str = "b B c C create force-create orphan";
    let args = Args::parse(args, CREATES);
    let has_extension = |name: &str| {
        name.rsplit_once('.').is_some_and(|(_, end)| end.bytes().all(|byte| byte.is_ascii_alphabetic()))
    };
    let is_file = |name: &str| args.before_dashes.is_some() || name.ends_with('/') || has_extension(name);
    match (args.value(CREATES), &args.operands[..]) {
        (Some(name), _) => Some(Some(name.into())),
        (None, &[name]) if subcommand == "switch" || !is_file(name) => {
            Some((name != "-" && is_known(name)).then(|| name.into()))
        }
        _ => None,
    }
}

/// Returns the addresses that a program is given to fetch.
fn addresses(program: &Program) -> impl Iterator<Item = String> {
    let name = program.name.as_str();
    let is_downloader = among(name, DOWNLOADERS);
    let may_have_one = (is_downloader || program.args.iter().any(|arg| arg.contains("://")))
        && !among(name, PRINTERS)
        && !among(name, FILTERS);
    let operands = may_have_one
        .then(|| &program.arguments().operands)
        .into_iter()
        .flatten()
        .map(|operand| &*operand.text);
    // An option such as `--index-url` has its address attached, or in the next word.
    let values = program.args.iter().enumerate().filter(move |_| may_have_one).filter_map(|(at, arg)| {
        let (option, value) = arg.split_once('=').or_else(|| Some((arg, program.args.get(at + 1)?)))?;
        (option.starts_with('-') && (option.ends_with("url") || among(option, "-i --registry")))
            .then_some(value)
    });
    let is_address = move |text: &&str| {
        !text.contains(char::is_whitespace)
            && (text.contains("://") || is_downloader && text.contains(['.', ':']))
    };
    operands.chain(values).filter(is_address).map(|url| url.trim_start_matches("git+").to_owned())
}
