//! Programs that start other programs.

use super::Call;
use crate::{
    Args,
    budget::Result,
    path,
    shell::Shell,
    text::{TYPED, among, assignment},
};

/// Programs, their options that take a value, and how many operands come before the command.
const PREFIXES: &[(&str, &str, usize)] = &[
    ("sudo doas pkexec run0", "u g h p C D R T U user group host prompt chdir", 0),
    ("env cross-env", "u C S unset chdir split-string", 0),
    ("nohup setsid busybox toybox unbuffer chronic noglob nocorrect fakeroot caffeinate rlwrap", "", 0),
    ("shx torsocks dbus-run-session valgrind setpriv firejail daemonize tsp cross-env-shell corepack", "", 0),
    ("proxychains proxychains4 sshpass env-cmd", "d f p file", 0),
    ("arch tini dumb-init prlimit wsl", "", 0),
    ("numactl", "C m N p", 0),
    ("xvfb-run", "e f n s w server-args server-num", 0),
    ("systemd-run", "u p E M H unit property setenv machine uid gid slice on-active on-calendar", 0),
    ("exec", "a", 0),
    ("unshare nsenter", "t S G target setuid setgid", 0),
    ("time", "f o format output", 0),
    ("nice ionice", "n c adjustment class classdata", 0),
    ("stdbuf strace ltrace", "i o e p s", 0),
    ("timeout gtimeout", "k s kill-after signal", 1),
    ("taskset chrt chroot gosu su-exec", "", 1),
    ("npx bunx pnpx uvx", "p package from with", 0),
    ("dotenv", "e f v", 0),
];

/// Package managers, with the subcommands that start a program.
const RUNNERS: &[(&str, &str)] = &[
    ("npm", "exec x"),
    ("pnpm yarn", "exec dlx workspace"),
    ("bun", "x run"),
    ("deno rustup", "run"),
    ("bundle mise asdf pyenv rbenv nodenv fnm nvm composer ddev direnv", "exec"),
    ("uv poetry pipenv pipx pdm hatch conda mamba micromamba pixi rye volta heroku railway doppler", "run"),
];

/// Wrappers that start a shell when they are given no command.
const SHELL_BY_DEFAULT: &str = "pkexec run0 chroot fakeroot unshare nsenter";

/// Images that start a shell or an interpreter when they are given no command.
const SHELL_IMAGES: &str = "ubuntu debian alpine busybox fedora centos archlinux bash python node ruby";

const CONTAINER_OPTIONS: &str = "c e f n p u v w H container context env env-file entrypoint file mount name \
    namespace network platform profile project-name publish user volume workdir";

impl Shell<'_> {
    /// If the program is a wrapper, runs what it wraps.
    pub(super) fn unwrap(&mut self, call: Call) -> Result<Option<String>> {
        let Call { program, args, input } = call;
        if let Some((_, valued, skipped)) = PREFIXES.iter().find(|(names, ..)| among(program, names)) {
            return self.prefix(call, valued, *skipped).map(Some);
        }
        if let Some((_, subcommands)) = RUNNERS.iter().find(|(names, _)| among(program, names)) {
            let valued = "a n p C F app name package with python filter dir cwd";
            match Args::leading(args, valued).1 {
                [first, rest @ ..] if among(first, subcommands) => {
                    let command = Args::leading(rest, valued).1;
                    // These first take a folder, a version or a package.
                    let skips_one = among(program, "direnv nvm rustup") || first == "workspace";
                    let command = if skips_one { tail(command) } else { command };
                    if among(program, "bun deno")
                        && command.first().is_some_and(|file| self.written.contains_key(&self.locate(file)))
                    {
                        return self.launch(&[&["node".to_owned()], command].concat(), input).map(Some);
                    }
                    return self.launch(command, input).map(Some);
                }
                // These two also start a package's program by its bare name.
                rest if among(program, "pnpm yarn")
                    && rest.first().is_some_and(|name| !among(name, "rm install patch")) =>
                {
                    return self.launch(rest, input).map(Some);
                }
                _ => {}
            }
        }
        Ok(Some(match program {
            "xargs" | "parallel" => self.xargs(call)?,
            "find" | "gfind" => self.find(args)?,
            "fd" | "fdfind" => self.fd(args)?,
            "watch" => self.watch(call)?,
            "su" | "runuser" | "script" | "flock" => self.with_command_option(call)?,
            "ssh" | "mosh" => self.ssh(call)?,
            "docker" | "docker-compose" | "podman" | "kubectl" => return self.container(call),
            "git"
                if let [first, second, rest @ ..] = Args::of_git(args).1
                    && first == "submodule"
                    && second == "foreach" =>
            {
                self.source(&Args::leading(rest, "").1.join(" "), "")?
            }
            _ => return Ok(None),
        }))
    }

    fn prefix(
        &mut self,
        Call { program, args, input }: Call,
        valued: &str,
        skipped: usize,
    ) -> Result<String> {
        let (options, rest) = Args::leading(args, valued);
        let mut rest = rest.get(skipped..).unwrap_or_default();
        if rest.first().is_some_and(|word| word == "-") {
            rest = &rest[1..];
        }
        while let Some((name, value)) = rest.first().and_then(|word| assignment(word)) {
            self.export(name, value)?;
            rest = &rest[1..];
        }
        if let Some(folder) = options.value(if program == "env" { "C chdir" } else { "D chdir" }) {
            self.scope.cwd = self.locate(folder);
        }
        let starts_shell = among(program, SHELL_BY_DEFAULT)
            || (among(program, "sudo doas") && options.has("s i shell login"));
        match options.value("S split-string").filter(|_| program == "env") {
            Some(line) => self.source(&format!("{line} {}", rest.join(" ")), input),
            None if rest.is_empty() && starts_shell => self.source(input, ""),
            None => self.launch(rest, input),
        }
    }

    /// `watch` joins its words into a line for a shell, but some versions and `-x` keep them apart.
    fn watch(&mut self, Call { args, input, .. }: Call) -> Result<String> {
        let (options, command) = Args::leading(args, "n q interval equexit");
        if options.has("x exec") {
            return self.launch(command, input);
        }
        if tail(command).iter().any(|word| word.contains(' ')) {
            self.launch(command, input)?;
        }
        self.source(&command.join(" "), input)
    }

    /// Programs that take a line for a shell with `-c`, or else a command after one operand.
    fn with_command_option(&mut self, Call { program, args, input }: Call) -> Result<String> {
        let valued = "c s u w command shell user timeout";
        let (options, rest) = Args::leading(args, valued);
        let (more, rest) = Args::leading(if options.has("u") { rest } else { tail(rest) }, valued);
        match options.value("c command").or(more.value("c command")) {
            Some(line) => self.source(line, input),
            // It only locks a descriptor.
            None if program == "flock" && rest.is_empty() => Ok(String::new()),
            None if program == "su" || rest.is_empty() => {
                self.source(Args::parse(args, valued).value("c command").unwrap_or(input), "")
            }
            None => self.launch(rest, input),
        }
    }

    /// The other machine's files count as if they were ours.
    fn ssh(&mut self, Call { args, input, .. }: Call) -> Result<String> {
        const VALUED: &str = "b c D E e F I i J L l m O o p R S W w";
        let (options, rest) = Args::leading(args, VALUED);
        let (more, command) = Args::leading(tail(rest), VALUED);
        // Tunnels, queries and git's hosts give no shell.
        let has_shell = ![options, more].iter().any(|options| options.has("f G N n O Q V W"))
            && rest.first().is_some_and(|host| !host.starts_with("git@"));
        let input = if input == TYPED && !has_shell { "" } else { input };
        self.scope.cwd.clone_from(&self.place.home);
        if command.is_empty() { self.source(input, "") } else { self.source(&command.join(" "), input) }
    }

    fn container(&mut self, Call { program, args, input, .. }: Call) -> Result<Option<String>> {
        let Some(at) = args.iter().take(8).position(|word| among(word, "exec run")) else { return Ok(None) };
        let (options, rest) = Args::leading(&args[at + 1..], CONTAINER_OPTIONS);
        let (more, command) = Args::leading(tail(rest), CONTAINER_OPTIONS);
        let has = |names| options.has(names) || more.has(names);
        let is_compose = program == "docker-compose" || args[0] == "compose";
        let is_attached = (is_compose || has("i interactive stdin")) && !has("d detach");
        let input = if input == TYPED && !is_attached { "" } else { input };
        self.scope.contained = true;
        if command.is_empty() && input == TYPED {
            if let Some(entrypoint) = options.value("entrypoint") {
                return self.launch(&[entrypoint.to_owned()], input).map(Some);
            }
            let image = rest.first().map_or("", |image| path::file_name(image));
            let image = image.split_once(':').map_or(image, |(name, _)| name);
            self.is_interactive |= !is_compose && among(image, SHELL_IMAGES);
        }
        self.launch(command, input).map(Some)
    }

    fn xargs(&mut self, Call { program, args, input }: Call) -> Result<String> {
        let input = if input == TYPED { "" } else { input };
        let (options, rest) =
            Args::leading(args, "a d E I J j L n P s arg-file delimiter max-args max-procs");
        let mut halves = rest.splitn(2, |word| word == ":::");
        let (command, listed) = (halves.next().unwrap_or_default(), halves.next());
        let braces = (options.has("i replace") || program == "parallel").then_some("{}");
        let slot =
            options.value("I J").or(braces).filter(|slot| command.iter().any(|word| word.contains(slot)));
        let whole_lines = slot.is_some() || options.has("0 null d delimiter");
        self.budget.work(input.len() / 4)?;
        let items = input.split(|c| c == '\n' || (c == ' ' && !whole_lines)).filter(|item| !item.is_empty());
        let items = listed.map_or_else(|| items.map(str::to_owned).collect(), <[_]>::to_vec);
        match slot {
            // Unlike `xargs`, `parallel` hands its command to a shell.
            _ if program == "parallel" && command.first().is_none_or(|line| line.contains(' ')) => {
                let line = command.join(" ") + if slot.is_some() { "" } else { " {}" };
                self.launch_for_each(&["sh".to_owned(), "-c".to_owned(), line], slot.unwrap_or("{}"), &items)
            }
            Some(slot) => self.launch_for_each(command, slot, &items),
            None => self.launch(&[command, &items].concat(), ""),
        }
    }

    /// Starts `command` once for each item, with the item in place of `slot`.
    pub(super) fn launch_for_each(
        &mut self,
        command: &[String],
        slot: &str,
        items: &[String],
    ) -> Result<String> {
        let mut output = String::new();
        for item in items {
            for word in command {
                self.budget.bytes(
                    word.len().saturating_add(word.matches(slot).count().saturating_mul(item.len())),
                )?;
            }
            let argv: Vec<String> = command.iter().map(|word| word.replace(slot, item)).collect();
            output += &self.launch(&argv, "")?;
        }
        Ok(output)
    }
}

fn tail(words: &[String]) -> &[String] {
    words.get(1..).unwrap_or_default()
}
