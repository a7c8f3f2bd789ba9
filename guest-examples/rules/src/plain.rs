//! Tells whether a command line is so plain that it means what it says in every shell.
//!
//! `shell-effects` makes its best guess at any command, which suits a guard. A permit must not rest on a guess, so this
//! lists the few things that a permitted command may hold, and everything else is refused.

use shell_effects::text::{among, is_known};

/// Words that start no program, or that change how later programs are found or run.
const RESERVED: &str = "if then else elif fi for while until do done case esac select function time coproc repeat \
    source . eval trap builtin command exec export local declare readonly typeset set unset shift read mapfile \
    readarray getopts let alias unalias hash enable shopt setopt pushd popd";

/// Returns how many programs the line starts, or `None` if it is not plain.
///
/// A plain line has words without expansions, redirections to and from files, pipes, lists and subshells.
pub fn count_programs(line: &str) -> Option<usize> {
    // Some builtins evaluate these even in a quoted argument.
    if line.contains("$(") || line.contains('`') || !is_known(line) {
        return None;
    }
    let (mut rest, mut count, mut is_at_start) = (line.trim(), 0, true);
    let (mut changes_folder, mut goes_on_after_failure) = (false, false);
    while !rest.is_empty() {
        let starts = |operator: &&str| rest.starts_with(operator);
        if let Some(operator) = ["&&", "||", ";", "\n", "|", "(", ")"].into_iter().find(starts) {
            if operator == "(" && !is_at_start || rest.starts_with("((") {
                return None;
            }
            goes_on_after_failure |= !among(operator, "&& |");
            (is_at_start, rest) = (true, &rest[operator.len()..]);
        } else if let Some(operator) = ["&>>", "&>", ">>", ">&", ">", "<"].into_iter().find(starts) {
            if is_at_start {
                return None;
            }
            rest = rest[operator.len()..].trim_start_matches(' ');
            take_word(&mut rest)?;
        } else {
            let word = take_word(&mut rest)?;
            if std::mem::take(&mut is_at_start) {
                let is_descriptor = word.bytes().all(|byte| byte.is_ascii_digit());
                if among(&word, RESERVED) || word.contains('=') || is_descriptor {
                    return None;
                }
                changes_folder |= word == "cd";
                count += 1;
            }
        }
        rest = rest.trim_start_matches([' ', '\t']);
    }
    // After a `cd` that failed, the paths of the rest would start somewhere else.
    (!(changes_folder && goes_on_after_failure)).then_some(count)
}

/// Takes one word, and returns it without its quotes.
fn take_word(rest: &mut &str) -> Option<String> {
    let (mut word, start) = (String::new(), *rest);
    while let Some(c) = rest.chars().next().filter(|c| !" \t\n;&|()<>".contains(*c)) {
        *rest = &rest[c.len_utf8()..];
        match c {
            '\'' | '"' => {
                let quoted;
                (quoted, *rest) = rest.split_once(c)?;
                if c == '"' && quoted.contains(['$', '\\'])
                    || quoted.contains(|c: char| c.is_control() && c != '\n')
                {
                    return None;
                }
                word += quoted;
            }
            // Shells expand these at the start of a word, or of the value in `name=value`.
            '~' | '=' | '^' if word.is_empty() || c == '~' && word.ends_with(['=', ':']) => return None,
            c if c.is_ascii_alphanumeric() || "_-./:,+@%=~^".contains(c) => word.push(c),
            c if c > '\u{bf}' && c < '\u{2000}' => word.push(c),
            _ => return None,
        }
    }
    (rest.len() < start.len() && !goes_up(&word)).then_some(word)
}

/// Checks for a `..` in a path. After a link, it leads somewhere else than it seems to.
pub fn goes_up(text: &str) -> bool {
    text.split(['/', '=', ' ', ',', '{', '}']).any(|part| part == "..")
}
