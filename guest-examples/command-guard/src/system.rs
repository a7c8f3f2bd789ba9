//! Harm to disks, to the machine, and to what runs elsewhere.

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

const INFRASTRUCTURE: &[(&str, &str)] = &[
    ("terraform tofu terragrunt pulumi cdk", "destroy, apply -destroy"),
    ("kubectl", "delete namespace*, delete ns, delete pvc, delete pv, delete --all"),
    ("aws", "s3 rb --force, s3 rm --recursive, rds delete-db-instance, rds delete-db-cluster, delete-table"),
    ("aws", "terminate-instances, delete-stack"),
    ("gcloud", "projects delete, instances delete, clusters delete, storage rm -r"),
    ("gsutil", "rm -r"),
    ("az", "group delete"),
    ("gh", "repo delete"),
    ("heroku fly flyctl", "apps:destroy, apps destroy"),
];

pub fn harm(step: &Step) -> Option<&'static str> {
    if erases_disk(step) {
        Some("erases or repartitions a disk")
    } else if is_one_of(step, VOLUMES) {
        Some("destroys storage volumes")
    } else if is_one_of(step, INFRASTRUCTURE) {
        Some("destroys remote resources")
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
        && !["--help", "--version", "--dry-run*", "--dryrun", "--sql"].into_iter().any(has)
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
