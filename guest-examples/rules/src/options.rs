//! Sorts a program's arguments into options, their values and operands, for `flag` and for subcommands.

use shell_effects::text::{among, is_known};

use crate::{
    fit::Fit,
    glob::{self, Case},
};

/// Programs, and those of their options that take a value and may come before a subcommand.
const GLOBAL: &[(&str, &str)] = &[
    ("git", "C c git-dir work-tree namespace config-env attr-source"),
    ("npm pnpm yarn bun", "C F prefix cwd dir filter workspace registry userconfig loglevel cache"),
    ("pip pip3", "python proxy timeout retries cert client-cert cache-dir log trusted-host"),
    ("uv", "directory project config-file cache-dir color"),
    ("poetry", "C P directory project"),
    ("cargo", "C Z config color manifest-path"),
    ("go", "C"),
    ("make", "C f I directory file makefile include-dir eval"),
    ("docker podman", "H config context host log-level"),
    ("kubectl helm oc", "n s namespace context kube-context kubeconfig server cluster user token as"),
    ("gh glab", "R repo"),
    ("aws gcloud az", "profile region endpoint-url project account subscription"),
];

/// Programs, their subcommands or nothing for all, and more options that take a value.
const VALUED: &[(&str, &str, &str)] = &[
    (
        "git",
        "commit",
        "m F C c t file author date template trailer fixup squash reuse-message reedit-message",
    ),
    ("git", "tag merge stash notes", "m F file"),
    ("git", "merge rebase pull cherry-pick revert", "X strategy strategy-option exec"),
    ("git", "push", "o push-option repo receive-pack exec"),
    ("git", "log show diff", "n S G L grep author"),
    ("git", "checkout switch", "b B c C"),
    ("git", "grep clean", "e"),
    ("gh glab", "", "t b F H notes jq field raw-field header"),
    ("grep egrep fgrep rg", "", "e f m A B C regexp file"),
    ("sed", "", "e f expression file"),
    ("curl", "", "o d H X u A e F T x m w b c data data-raw data-binary header request user output"),
    ("pip pip3", "", "r c e i f t"),
    ("pytest", "", "k m p W"),
    ("python", "", "c W X"),
    ("sh bash zsh dash", "", "c"),
];

/// Options that take a text in every program that has them.
const TEXTS: &str = "message title body description comment";

/// Options that take no value in nearly every program that has subcommands.
const SWITCHES: &str = "q v y g quiet silent verbose debug yes global force offline";

/// Programs whose options have one dash and whole words, so that `-name` is no cluster.
const SINGLE_DASH: &str = "find go java javac terraform tofu ffmpeg openssl xcodebuild";

/// Programs that only print their arguments.
pub const PRINTERS: &str = "echo printf";

/// Programs, their subcommands or nothing for all, and one option's letters and name.
const SYNONYMS: &[(&str, &str, &str, &str)] = &[
    ("git", "commit", "n", "no-verify"),
    ("git", "push merge pull rebase am", "", "no-verify"),
    ("git", "commit", "a", "all"),
    ("git", "commit", "", "amend"),
    ("git", "add", "A", "all"),
    ("git", "push add rm clean checkout switch tag branch", "f", "force"),
    ("git", "push add rm clean", "n", "dry-run"),
    ("git", "push tag branch", "d", "delete"),
    ("git", "reset", "", "hard"),
    ("rm", "", "r R", "recursive"),
    ("rm", "", "f", "force"),
    ("npm pnpm", "", "g", "global"),
    ("curl", "", "k", "insecure"),
];

fn applies(programs: &str, subcommands: &str, program: &str, subcommand: &str) -> bool {
    among(program, programs) && (subcommands.is_empty() || among(subcommand, subcommands))
}

/// Returns the global options of a program that take a value, if it is known to have any.
pub fn global_options(program: &str) -> Option<&'static str> {
    GLOBAL.iter().find(|(programs, _)| among(program, programs)).map(|(_, options)| *options)
}

/// Checks whether an option takes a value. `subcommand` is empty before the first operand.
fn takes_value(program: &str, subcommand: &str, name: &str) -> bool {
    // After its subcommand, git gives the same letters other meanings.
    let is_global = (program != "git" || subcommand.is_empty())
        && global_options(program).is_some_and(|options| among(name, options));
    let is_listed = |(programs, subcommands, options): &(&str, &str, &str)| {
        applies(programs, subcommands, program, subcommand) && among(name, options)
    };
    is_global || among(name, TEXTS) || VALUED.iter().any(is_listed)
}

#[derive(Clone, Copy, PartialEq)]
enum Form {
    /// `-n`, alone or in a cluster.
    Letter,
    /// `-name`, taken as a whole.
    Word,
    /// `--name`
    Long,
}

struct Given {
    form: Form,
    name: String,
    /// The text that is, or may be, its value.
    value: String,
}

pub struct Operand {
    pub text: String,
    /// Whether it follows an option that may take a value.
    pub may_be_value: bool,
}

#[derive(Default)]
pub struct Arguments {
    options: Vec<Given>,
    pub operands: Vec<Operand>,
    /// Whether a word that is not known stands where an option would.
    has_unknown_option: bool,
}

impl Arguments {
    pub fn parse(program: &str, args: &[String]) -> Self {
        let (mut parsed, mut rest, mut may_be_value) = (Self::default(), args, false);
        let (mut has_options, mut subcommand) = (!among(program, PRINTERS), "");
        let has_subcommands = global_options(program).is_some();
        while let Some(word) = rest.split_off_first() {
            let follows_option = std::mem::take(&mut may_be_value);
            // A sentence after an option is that option's value, whatever it starts with.
            let is_sentence = follows_option && word.split('=').next().is_some_and(|name| name.contains(' '));
            if has_options && word == "--" {
                has_options = false;
            } else if has_options && word.len() > 1 && word.starts_with('-') && !is_sentence {
                let next = rest.first().map_or("", String::as_str);
                match parsed.add_option(program, subcommand, word, next) {
                    Fit::Yes => rest = rest.get(1..).unwrap_or_default(),
                    fit => may_be_value = fit == Fit::Maybe,
                }
            } else if !(program == "cargo" && word.starts_with('+')) {
                let is_first = parsed.operands.len() <= usize::from(has_subcommands);
                let starts_unknown =
                    word.chars().next().is_some_and(|c| !is_known(c.encode_utf8(&mut [0; 4])));
                parsed.has_unknown_option |= has_options && is_first && starts_unknown && !follows_option;
                if parsed.operands.is_empty() {
                    subcommand = word;
                }
                parsed.operands.push(Operand { text: word.clone(), may_be_value: follows_option });
            }
        }
        parsed.add_synonyms(program, subcommand);
        parsed
    }

    /// Adds the options of one word, and returns whether the word `next` is the value of the last.
    fn add_option(&mut self, program: &str, subcommand: &str, word: &str, next: &str) -> Fit {
        let mut add = |form, name: &str, value: &str| {
            self.has_unknown_option |= !is_known(name);
            self.options.push(Given { form, name: name.to_owned(), value: value.to_owned() });
        };
        let takes_next = |name: &str| {
            let is_switch =
                among(name, SWITCHES) || name.starts_with("no-") || program == "git" && subcommand.is_empty();
            if takes_value(program, subcommand, name) { Fit::Yes } else { Fit::maybe_if(!is_switch) }
        };
        let long = word.strip_prefix("--");
        let (name, attached) = match long.unwrap_or(&word[1..]).split_once('=') {
            Some((name, value)) => (name, Some(value)),
            None => (long.unwrap_or(&word[1..]), None),
        };
        if long.is_some() || among(program, SINGLE_DASH) {
            add(if long.is_some() { Form::Long } else { Form::Word }, name, attached.unwrap_or(next));
            return if attached.is_some() { Fit::No } else { takes_next(name) };
        }
        let (mut fit, mut is_whole) = (Fit::No, true);
        for (at, letter) in word.char_indices().skip(1).take(32).take_while(|(_, c)| !matches!(c, ' ' | '='))
        {
            let (letter, rest) = word[at..].split_at(letter.len_utf8());
            add(Form::Letter, letter, if rest.is_empty() { next } else { rest.trim_start_matches('=') });
            fit = if rest.is_empty() { takes_next(letter) } else { Fit::No };
            // These two take a value only if it is attached, as in `-uno`.
            let is_attached = program == "git" && subcommand == "commit" && among(letter, "u S");
            if !rest.is_empty() && (is_attached || takes_value(program, subcommand, letter)) {
                is_whole = false;
                break;
            }
        }
        if is_whole {
            add(Form::Word, name, attached.unwrap_or(next));
        }
        fit
    }

    fn add_synonyms(&mut self, program: &str, subcommand: &str) {
        for (programs, subcommands, letters, long) in SYNONYMS {
            // Git and the GNU tools take any clear start of a name.
            let is_this = |given: &Given| match given.form {
                Form::Long => given.name.len() > 1 && long.starts_with(&given.name),
                _ => among(&given.name, letters),
            };
            if applies(programs, subcommands, program, subcommand) && self.options.iter().any(is_this) {
                let names = letters.split_terminator(' ').map(|letter| (Form::Letter, letter));
                for (form, name) in names.chain([(Form::Long, *long)]) {
                    self.options.push(Given { form, name: name.to_owned(), value: String::new() });
                }
            }
        }
    }

    /// Matches a pattern such as `-n`, `-rf`, `--force*` or `--env=prod`. The dashes may be left out.
    pub fn has_flag(&self, pattern: &str) -> Fit {
        let (flag, value) = pattern.split_once(['=', ' ']).unwrap_or((pattern, "*"));
        let has = |form, name: &str| {
            let mut named = self.options.iter().filter(|given| given.form == form);
            named.any(|given| {
                glob::matches(name, &given.name, Case::Exact)
                    && glob::matches(value, &given.value, Case::Exact)
            })
        };
        let name = flag.trim_start_matches('-');
        let is_given = match flag.len() - name.len() {
            0 => [Form::Letter, Form::Word, Form::Long].into_iter().any(|form| has(form, name)),
            1 => {
                let mut letters = name.split_inclusive(|_| true);
                has(Form::Letter, name)
                    || has(Form::Word, name)
                    || (2..=4).contains(&name.len()) && letters.all(|letter| has(Form::Letter, letter))
            }
            _ => has(Form::Long, name),
        };
        Fit::from(is_given).max(Fit::maybe_if(self.has_unknown_option))
    }
}
