//! Which files a program touches.

use super::{Call, output::CURL_OPTIONS};
use crate::{
    Access::{self, *},
    Args,
    budget::Result,
    path,
    shell::Shell,
    text::among,
};

/// Programs that do the same to each operand, with their options that take a value.
const UNIFORM: &[(&str, Access, &str)] = &[
    ("rm grm unlink srm", Delete, ""),
    ("shred", Delete, "n s iterations size"),
    ("trash trash-put", Move, ""),
    ("truncate", Overwrite, "s r size reference"),
    ("sponge", Overwrite, ""),
    ("touch", Change, "d r t date reference"),
    ("chmod chown chgrp chattr setfacl", Permissions, ""),
    ("cat tac head tail less more bat nl od xxd strings base64 diff cmp cut paste", Read, ""),
];

/// Programs that show nothing of the files that they name, or whose operands are judged elsewhere.
const BLIND: &str = ": echo printf test [ ls stat file du wc tree mkdir rmdir find fd which type basename dirname \
    realpath readlink ssh ssh-add ssh-keygen ssh-copy-id sudo doas env time timeout nohup nice xargs exec watch \
    script su flock npx dotenv docker podman gh alias";

/// Options whose file a program uses, skips or makes, but does not show.
const UNSHOWN: &str = "--env-file --exclude --ignore --key --cert --cacert --private-key --key-file --ssl-keyfile \
    --kubeconfig -i -o -out -keyout --output";

impl Shell<'_> {
    pub(super) fn note_files(&mut self, call: Call) -> Result<()> {
        let Call { program, args, input } = call;
        if let Some((_, access, valued)) = UNIFORM.iter().find(|(names, ..)| among(program, names)) {
            let args = Args::parse(args, valued);
            // The first operand is the mode or owner, unless that looked like an option, as `-x` does.
            let skipped = usize::from(*access == Permissions && args.operands.len() > 1);
            let recursive = *access == Move || args.has("r R recursive");
            return self.touch_all(*access, &args.operands[skipped..], recursive);
        }
        match program {
            "rimraf" | "del-cli" => self.touch_all(Delete, &Args::parse(args, "").operands, true),
            "tee" => {
                let args = Args::parse(args, "");
                self.touch_all(if args.has("a append") { Change } else { Overwrite }, &args.operands, false)
            }
            "cp" | "mv" | "ln" | "install" | "scp" | "rsync" => self.copy(call),
            "dd" => args.iter().try_for_each(|arg| match arg.split_once('=') {
                Some(("if", file)) => self.touch(Read, file, false),
                Some(("of", file)) => self.touch(Overwrite, file, false),
                _ => Ok(()),
            }),
            "grep" | "egrep" | "fgrep" | "rg" | "ag" => {
                let valued = "e f g m t A B C regexp file glob iglob type include exclude exclude-dir";
                self.filter(&Args::parse(args, valued), "e f regexp file", false)
            }
            "sed" | "gsed" | "awk" | "gawk" | "jq" | "yq" | "sd" => {
                let valued = if program.ends_with('q') { "f" } else { "e f v F expression file" };
                let args = Args::parse(args, valued);
                self.filter(&args, "e f expression file", program == "sd" || args.has("i in-place inplace"))
            }
            "vi" | "vim" | "nvim" | "nano" | "ed" | "ex" | "emacs" => {
                let files = Args::parse(args, "c").operands;
                self.touch_all(Read, &files, false)?;
                self.touch_all(Change, &files, false)
            }
            "curl" | "wget" => self.transfer(call),
            "tar" | "zip" => {
                let options = Args::parse(args, "x C exclude");
                let removes = options.has("remove-files") || (program == "zip" && options.has("m"));
                self.touch_all(if removes { Move } else { Read }, &options.operands, true)
            }
            "git" => self.git_files(args, input),
            "apply_patch" | "applypatch" | "patch" => {
                self.touch_all(
                    Change,
                    Args::parse(args, "i p d").operands.get(..1).unwrap_or_default(),
                    false,
                )?;
                args.iter().map(String::as_str).chain([input]).try_for_each(|patch| self.patch(patch))
            }
            _ if among(program, BLIND) => Ok(()),
            _ => self.read_any(args),
        }
    }

    pub(super) fn touch_all(&mut self, access: Access, files: &[&str], recursive: bool) -> Result<()> {
        files.iter().try_for_each(|file| self.touch(access, file, recursive))
    }

    /// A program that is not known may read whatever looks like a file.
    fn read_any(&mut self, args: &[String]) -> Result<()> {
        let mut previous = "";
        for arg in args {
            let (option, file) = arg.split_once('=').unwrap_or((previous, arg));
            let is_prose = file.starts_with('-') || file.contains([' ', '\n', ':', '(']);
            if !is_prose && file.contains(['.', '/', '_']) && !among(option, UNSHOWN) {
                self.touch(Read, file, false)?;
            }
            previous = arg;
        }
        Ok(())
    }

    /// A program whose first operand is a pattern or script, unless one of `script_options` gives that.
    fn filter(&mut self, args: &Args, script_options: &str, in_place: bool) -> Result<()> {
        // BSD's `sed -i ''` has an empty word before the script.
        let operands = args.operands.iter().skip_while(|operand| in_place && operand.is_empty());
        let files: Vec<&str> = operands.skip(usize::from(!args.has(script_options))).copied().collect();
        self.touch_all(Read, &files, args.has("r R recursive"))?;
        self.touch_all(Change, if in_place { &files } else { &[] }, false)
    }

    fn copy(&mut self, Call { program, args, .. }: Call) -> Result<()> {
        let valued = match program {
            "rsync" => "e f rsh filter exclude include exclude-from",
            "scp" => "i o F J P",
            _ => "t m o g S target-directory mode owner group",
        };
        let options = Args::parse(args, valued);
        let mut sources = options.operands.clone();
        let folder = options.value("t target-directory").filter(|folder| !folder.is_empty());
        let Some(target) = folder.or_else(|| sources.pop()) else { return Ok(()) };
        if program == "rsync" && options.has("n dry-run list-only") {
            return Ok(());
        }
        let target = match target.split_once(':').filter(|_| among(program, "rsync scp")) {
            Some((_, remote)) => &path::resolve(&self.place.home, remote.trim_start_matches("~/")),
            None => target,
        };
        let prunes = options.has("delete del delete-before delete-during delete-after delete-excluded");
        let may_be_folder =
            target.ends_with('/') || !path::file_name(target).trim_start_matches('.').contains('.');
        for source in sources {
            self.budget.bytes(target.len())?;
            self.touch(Read, source, true)?;
            if program == "mv" || options.has("remove-source-files") {
                self.touch(if target == "/dev/null" { Delete } else { Move }, source, true)?;
            }
            let inside = format!("{target}/{}", path::file_name(source));
            if may_be_folder {
                self.touch(Change, &inside, false)?;
            }
            if prunes {
                let mirrored = if source.ends_with(['/', '.']) { target } else { &inside };
                self.touch(Delete, &format!("{mirrored}/**"), true)?;
            }
        }
        self.touch(if options.has("n no-clobber") { Change } else { Overwrite }, target, false)
    }

    fn transfer(&mut self, Call { program, args, .. }: Call) -> Result<()> {
        let options = Args::parse(args, if program == "curl" { CURL_OPTIONS } else { "O output-document" });
        let attached = args.iter().filter_map(|arg| arg.split_once('@')).map(|(_, file)| file);
        let sent: Vec<&str> = options.values("T upload-file post-file").chain(attached).collect();
        self.touch_all(Read, &sent, false)?;
        self.touch_all(Overwrite, &Vec::from_iter(options.values("o O output output-document")), false)
    }

    fn git_files(&mut self, args: &[String], input: &str) -> Result<()> {
        let (global, [subcommand, rest @ ..]) = Args::of_git(args) else { return Ok(()) };
        let args = Args::parse(rest, "b B s source conflict orphan");
        // The step keeps the shell's folder, but git's operands start where `-C` leads.
        let cwd = self.scope.cwd.clone();
        for folder in global.values("C") {
            self.scope.cwd = self.locate(folder);
        }
        let noted = self.git_operands(subcommand, &args, input);
        self.scope.cwd = cwd;
        noted
    }

    fn git_operands(&mut self, subcommand: &str, args: &Args, input: &str) -> Result<()> {
        match subcommand {
            "rm" if args.has("cached n dry-run") => Ok(()),
            // Without force, git removes only what it can bring back.
            "rm" => self.touch_all(
                if args.has("f force") { Delete } else { Change },
                &args.operands,
                args.has("r"),
            ),
            "restore" if args.has("S staged") && !args.has("W worktree") => Ok(()),
            "mv" | "checkout" | "restore" => self.touch_all(Change, &args.operands, false),
            "apply" => self.patch(input),
            "show" | "diff" | "blame" | "cat-file" => args.operands.iter().try_for_each(|operand| {
                self.touch(Read, operand.split_once(':').map_or(operand, |(_, file)| file), false)
            }),
            _ => Ok(()),
        }
    }

    /// The files that a unified diff, or a patch in Codex's format, names.
    fn patch(&mut self, patch: &str) -> Result<()> {
        const HEADERS: [&str; 6] =
            ["*** Add File: ", "*** Update File: ", "*** Delete File: ", "*** Move to: ", "+++ b/", "--- a/"];
        let lines =
            patch.lines().filter(|line| matches!(line.as_bytes(), [b'*' | b'+' | b'-', _, _, b' ', ..]));
        let mut previous = "";
        for file in lines.filter_map(|line| HEADERS.iter().find_map(|header| line.strip_prefix(header))) {
            // A diff names each file twice.
            if std::mem::replace(&mut previous, file) != file {
                self.touch(Change, file.trim(), false)?;
            }
        }
        Ok(())
    }
}
