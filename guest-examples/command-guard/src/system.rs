//! Harm to disks and to the machine.

use shell_effects::{Args, Step, path, text::among};

use crate::files::is_disk;

const MACHINE: &[(&str, &str)] = &[
    ("shutdown reboot poweroff halt", ""),
    ("systemctl", "poweroff, reboot, halt"),
    ("crontab", "-r"),
    ("userdel deluser", "-r, --remove*"),
];

const VOLUMES: &[(&str, &str)] = &[
    ("lvremove vgremove pvremove", ""),
    ("zfs zpool", "destroy"),
    ("diskutil", "erase*, zeroDisk, secureErase, partitionDisk"),
    ("cryptsetup", "luksFormat, erase, luksErase"),
    ("docker docker-compose podman", "volume prune, volume rm, prune --volumes, down -v, down --volumes"),
];

pub fn harm(step: &Step) -> Option<&'static str> {
    if erases_disk(step) {
        Some("erases or repartitions a disk")
    } else if is_one_of(step, VOLUMES) {
        Some("destroys storage volumes")
    } else if is_one_of(step, MACHINE)
        || (step.program == "kill" && matches!(step.args, [_, .., all] if all == "-1"))
    {
        Some("stops the machine, or removes its jobs or users")
    } else {
        None
    }
}

/// Whether the step fits a row of the table, and is no dry run.
///
/// A row names programs, and their forms with commas between them. A form is globs that must each
/// match an argument.
pub fn is_one_of(step: &Step, table: &[(&str, &str)]) -> bool {
    let has = |glob: &str| step.args.iter().any(|arg| path::matches(glob, arg));
    let rows = table.iter().filter(|(programs, _)| among(step.program, programs));
    rows.flat_map(|(_, forms)| forms.split(',')).any(|form| form.split_whitespace().all(has))
        && !is_rehearsal(step)
}

/// Whether the step only explains, or shows what it would do.
pub fn is_rehearsal(step: &Step) -> bool {
    step.args.last().is_some_and(|last| among(last, "-h --version"))
        || step.args.iter().any(|arg| {
            among(arg, "--help --dryrun --sql --dump-sql --pretend --preview-only --what-if")
                || (arg.starts_with("--dry-run") && !arg.ends_with("=false") && !arg.ends_with("=none"))
        })
}

fn erases_disk(step: &Step) -> bool {
    let has = |options| Args::parse(step.args, "").has(options);
    let has_word = |words| step.args.iter().any(|arg| among(arg, words));
    let writes = match step.program {
        "mke2fs" | "mkswap" | "mkdosfs" | "blkdiscard" | "cfdisk" => true,
        "wipefs" => has("a all o offset") && !has("n no-act"),
        "fdisk" | "sfdisk" | "gdisk" | "sgdisk" => !has("l list d dump p print"),
        "parted" => has_word("mklabel mktable mkpart rm resizepart"),
        "nvme" => has_word("format sanitize"),
        "badblocks" => has("w"),
        program => program.starts_with("mkfs") || program.starts_with("newfs"),
    };
    writes && step.args.iter().any(|arg| is_disk(arg))
}
