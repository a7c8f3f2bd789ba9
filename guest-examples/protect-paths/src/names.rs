//! The names that a path goes by, through links and moved folders.

use shell_effects::{
    Alias, Place,
    path::{self, below},
};

/// How many aliases in a row are tried from a path's written name and from its real one.
const STEPS: usize = 3;

/// The most names of one path. Only links that lead in circles make more.
const LIMIT: usize = 1024;

/// The names of a file, with the written one first, or `None` if there are too many.
///
/// Without `follows_link`, a link at the end stands only for itself. With `recursive`, the links that lead to
/// something below the path count too.
pub fn of_file(file: &str, follows_link: bool, recursive: bool, place: &Place) -> Option<Vec<String>> {
    let mut names = vec![file.to_owned()];
    add(&mut names, place.real(file, follows_link));
    expand(names, &place.aliases, |name, alias| {
        let onward = below(alias.path, name).filter(|rest| follows_link || !rest.is_empty());
        let inside = (recursive && below(name, alias.target).is_some()).then_some("");
        (onward, below(alias.target, name).or(inside))
    })
}

/// The names of the place that an exception names. A link at its end is not followed, or a new link in an
/// exempt place would exempt its target.
pub fn of_exception(pattern: String, place: &Place) -> Vec<String> {
    let names = expand(vec![pattern.clone()], &place.aliases, |name, alias| {
        (below(alias.path, name).filter(|rest| !rest.is_empty()), below(alias.target, name))
    });
    names.unwrap_or_else(|| vec![pattern])
}

/// `rests` gives what to put after an alias's target, and what to put after its path.
fn expand(
    mut names: Vec<String>,
    aliases: &[Alias],
    rests: impl for<'a> Fn(&'a str, &Alias) -> (Option<&'a str>, Option<&'a str>),
) -> Option<Vec<String>> {
    let mut done = 0;
    for _ in 0..STEPS {
        for at in std::mem::replace(&mut done, names.len())..names.len() {
            let name = names[at].clone();
            for alias in aliases {
                let (onward, back) = rests(&name, alias);
                if let Some(rest) = onward {
                    add(&mut names, path::resolve(alias.target, rest));
                }
                // A link to a folder above itself would give a name more at every step.
                if let Some(rest) = back.filter(|_| at < 2 || below(alias.target, alias.path).is_none()) {
                    add(&mut names, path::resolve(alias.path, rest));
                }
            }
            if names.len() > LIMIT {
                return None;
            }
        }
    }
    Some(names)
}

fn add(names: &mut Vec<String>, name: String) {
    if !names.contains(&name) {
        names.push(name);
    }
}
