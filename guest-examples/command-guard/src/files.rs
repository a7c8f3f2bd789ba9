//! Harm to files: deleting, overwriting, moving away, and sweeping changes of mode or owner.

use hookcage_sdk::status::Kind;
use shell_effects::{
    Access, Mishap, Place, Step, Touch,
    path::{below, expands_to, file_name, is_wildcard, parts},
    text::{among, shown},
};

use crate::{
    names,
    places::{self, Area, area, below_any},
    work::{Finding, Reach, Sorts, Target, Workspace},
};

const RECKLESS_MODES: &str = "777 0777 666 000 0000 a-rwx a+rwx ugo-rwx ugo+rwx";
const DISKS: &str = "sd hd vd xvd nvme mmcblk disk rdisk md dm- mapper/ root";
const VITAL_SYSTEM_FILES: &str = "/etc/passwd /etc/shadow /etc/group /etc/sudoers /etc/fstab /etc/hosts /boot /bin \
    /sbin /lib /usr/bin /usr/lib /var/lib /dev/mem /proc/sysrq-trigger";
const VITAL_HOME_FILES: &str = ".bashrc .bash_profile .zshrc .profile .gitconfig .ssh/authorized_keys .ssh/config \
    .ssh/id_rsa .ssh/id_ed25519 .aws/credentials .gnupg";

pub fn harm(step: &Step, workspace: &mut Workspace) -> Option<String> {
    let is_reckless = step.args.iter().take(3).any(|arg| among(arg, RECKLESS_MODES));
    step.files.iter().find_map(|touch| match find(step, touch, workspace) {
        Finding::Work(harm) => Some(harm),
        Finding::Nothing => None,
        Finding::Unknown => touch_harm(touch, is_reckless, workspace.place),
    })
}

/// What would really be lost, if the step destroys something in the project.
fn find(step: &Step, touch: &Touch, workspace: &mut Workspace) -> Finding {
    let overwrites = touch.access == Access::Overwrite;
    // Writing a file anew is ordinary work.
    let destroys = touch.access == Access::Delete
        || (overwrites && (step.program == "truncate" || names::irreplaceable(&touch.path).is_some()));
    if !destroys || touch.mishap.is_some() || !workspace.can_ask() {
        return Finding::Unknown;
    }
    let path = workspace.place.real(&touch.path, touch.follows_link);
    let Area::Project(rest) = area(&path, workspace.place) else { return Finding::Unknown };
    // A folder such as `src.orig` may have the ending of a leftover.
    let names_files = !touch.recursive || file_name(rest).starts_with("*.");
    let is_settled = names::has_tool_name(rest)
        || (names_files && (names::is_made_by_tools(rest) || names::is_leftover(rest)))
        || places::sweeping_loss(rest).is_some()
        || places::is_in_repository(rest);
    // rsync's path may be on another machine, and git's globs reach further than a shell's.
    let is_misread = match step.program {
        "rsync" | "scp" => step.args.iter().any(|arg| arg.contains(':')),
        program => program == "git" && rest.contains('*'),
    };
    if is_settled || is_misread {
        return Finding::Unknown;
    }
    if overwrites && workspace.is_new(&path, step.cwd) {
        return Finding::Nothing;
    }
    // The host has not said where this link leads.
    if touch.follows_link && workspace.kind_of(&path) == Some(Kind::Link) {
        return Finding::Unknown;
    }
    // Without `-r`, folders stay.
    let depth = parts(rest).count();
    let spares = |listed: &str| !touch.recursive && !rest.contains("**") && listed.split('/').count() > depth;
    let sorts = if step.program == "git" { Sorts::TRACKED } else { Sorts::ALL };
    workspace.find(&Target { path: &path, reach: Reach::Glob, sorts, spares: &spares }, step.cwd)
}

/// Judges a path by where it leads.
fn touch_harm(touch: &Touch, is_reckless: bool, place: &Place) -> Option<String> {
    let written = &touch.path;
    if place.aliases.is_empty() {
        return harm_at(written, touch.recursive, touch, is_reckless, place);
    }
    let real = place.real(written, touch.follows_link);
    // Nothing lies below a link itself.
    let recursive = touch.recursive && place.real(written, true) == real;
    harm_at(&real, recursive, touch, is_reckless, place).or_else(|| {
        // `~/.bashrc` and `/etc/hosts` matter for their names, wherever they are kept.
        let is_named = match area(written, place) {
            Area::Home(rest) => rest.starts_with('.'),
            _ => touch.access == Access::Overwrite,
        };
        let is_personal = is_named && !matches!(area(&real, place), Area::Project(_));
        harm_at(written, touch.recursive, touch, is_reckless, place).filter(|_| is_personal)
    })
}

fn harm_at(path: &str, recursive: bool, touch: &Touch, is_reckless: bool, place: &Place) -> Option<String> {
    let Touch { access, mishap, .. } = touch;
    let (verb, what) = match access {
        Access::Read => return None,
        Access::Overwrite | Access::Change if is_disk(path) => ("writes to", "a raw disk"),
        Access::Change => return None,
        Access::Delete => ("deletes", places::loss(path, recursive, place)?),
        Access::Overwrite => ("overwrites", overwritten(path, place)?),
        Access::Move => ("moves away", moved(path, place)?),
        Access::Permissions if is_reckless && recursive => {
            ("ruins the modes of", places::loss(path, true, place)?)
        }
        Access::Permissions => ("changes the mode or owner of", opened_up(path, recursive, place)?),
    };
    let condition = match mishap {
        Some(Mishap::EmptyVariable) => " if a variable in it is empty",
        Some(Mishap::FailedCd) => " if the `cd` before it fails",
        None => "",
    };
    Some(format!("{verb} {what} ({}){condition}", shown(path)))
}

pub fn is_disk(path: &str) -> bool {
    path.strip_prefix("/dev/").is_some_and(|name| DISKS.split(' ').any(|disk| name.starts_with(disk)))
}

fn overwritten(path: &str, place: &Place) -> Option<&'static str> {
    match area(path, place) {
        Area::Home(rest) if below_any(VITAL_HOME_FILES, rest).is_some() => Some("personal settings or keys"),
        Area::System if below_any(VITAL_SYSTEM_FILES, path).is_some() => Some("a file that the system needs"),
        // Only a glob empties many files at once.
        Area::Project(_) if path.contains('*') => places::loss(path, false, place),
        Area::Whole(_) | Area::Temporary(_) => None,
        // To make a backup is no loss.
        _ if file_name(path).split(['.', '-', '_']).any(|word| among(word, "backup bak copy")) => None,
        _ => names::irreplaceable(path).filter(|_| places::loss(path, false, place).is_some()),
    }
}

fn moved(path: &str, place: &Place) -> Option<&'static str> {
    match area(path, place) {
        Area::Whole(what) => Some(what),
        // A copy such as `.git.bak` may be moved back.
        Area::Project(rest) => (names::is_repository(rest)
            && parts(rest).any(|name| expands_to(name, ".git")))
        .then_some("the repository's history"),
        Area::Home(rest) => among(rest, ".ssh .gnupg .config Documents").then_some("a personal folder"),
        Area::System => is_system_folder(path).then_some("a system folder"),
        Area::Temporary(_) => None,
    }
}

fn opened_up(path: &str, recursive: bool, place: &Place) -> Option<&'static str> {
    let sweeps = recursive || path.contains('*');
    match area(path, place) {
        // The project's modes are the agent's business.
        _ if below(&place.workspace, path).is_some() && place.workspace != place.home => None,
        Area::Whole(what) if sweeps || path == "/" => Some(what),
        Area::System if sweeps && is_system_folder(path) => Some("a system folder"),
        Area::System => {
            among(path, "/etc/passwd /etc/shadow /etc/sudoers").then_some("the system's accounts")
        }
        _ => None,
    }
}

/// Such as `/etc`, `/usr/lib` or `/var/*`, but not a program's own folder in `/opt`.
fn is_system_folder(path: &str) -> bool {
    match parts(path).filter(|part| !is_wildcard(part)).collect::<Vec<_>>()[..] {
        [_] => true,
        [top, name] => among(top, "etc usr var bin lib boot home Users System") && name != "www",
        _ => false,
    }
}
