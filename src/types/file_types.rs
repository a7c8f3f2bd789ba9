//! Lists the usual formatters and linters, with the types of file that each is made for.
//!
//! Many of them take any file that is named outright for their own language. `ruff format` reads JSON as Python, and
//! gives it trailing commas.

use serde_json::{Map, Value};

use super::{grant::Grants, text::among};

macro_rules! javascript {
    ($more:literal) => {
        concat!("*.js *.jsx *.mjs *.cjs *.ts *.tsx *.mts *.cts", $more)
    };
}

/// The names of some tools, and the files that they take: `*.ending`, or a whole name.
const TOOLS: &[(&str, &str)] = &[
    ("ruff", "*.py *.pyi *.pyw *.ipynb"),
    (
        "black blue isort usort ufmt yapf autopep8 autoflake docformatter pyupgrade flake8 pylint pyflakes \
         pycodestyle pydocstyle bandit mypy pyright basedpyright",
        "*.py *.pyi *.pyw",
    ),
    (
        "prettier prettierd oxfmt",
        javascript!(
            " *.json *.jsonc *.json5 *.css *.scss *.less *.html *.htm *.vue *.md *.markdown *.mdx *.yaml *.yml \
             *.graphql *.gql *.hbs *.handlebars"
        ),
    ),
    ("biome", javascript!(" *.json *.jsonc *.css *.graphql *.gql")),
    ("eslint eslint_d oxlint", javascript!(" *.vue *.svelte *.astro")),
    ("xo tsc", javascript!("")),
    ("standard semistandard jshint", "*.js *.jsx *.mjs *.cjs"),
    ("stylelint", "*.css *.scss *.sass *.less"),
    ("rustfmt cargo-fmt", "*.rs"),
    ("gofmt gofumpt goimports golines golangci-lint staticcheck revive", "*.go"),
    (
        "rubocop standardrb rufo stree",
        "*.rb *.rake *.gemspec *.ru *.jbuilder Gemfile Rakefile Guardfile Podfile Vagrantfile",
    ),
    ("google-java-format palantir-java-format checkstyle", "*.java"),
    ("ktlint ktfmt", "*.kt *.kts"),
    ("scalafmt", "*.scala *.sbt *.sc"),
    (
        "clang-format",
        "*.c *.h *.cc *.cpp *.cxx *.hh *.hpp *.hxx *.inl *.ipp *.cu *.cuh *.m *.mm *.proto *.java *.cs",
    ),
    ("clang-tidy cppcheck cpplint", "*.c *.h *.cc *.cpp *.cxx *.hh *.hpp *.hxx"),
    ("csharpier dotnet-csharpier", "*.cs"),
    ("swiftformat swift-format swiftlint", "*.swift"),
    ("php-cs-fixer phpcbf phpcs phpstan pint", "*.php"),
    ("shfmt shellcheck", "*.sh *.bash *.bats"),
    ("stylua luacheck", "*.lua"),
    ("perltidy", "*.pl *.pm *.t"),
    ("ormolu fourmolu hlint", "*.hs"),
    ("ocamlformat", "*.ml *.mli"),
    ("elm-format", "*.elm"),
    ("nixfmt nixpkgs-fmt alejandra", "*.nix"),
    ("buildifier", "*.bzl *.bazel BUILD WORKSPACE"),
    ("sqlfluff sqlfmt pg_format", "*.sql"),
    ("taplo tombi", "*.toml"),
    ("yamlfmt yamlfix yamllint", "*.yaml *.yml"),
    ("jsonlint", "*.json"),
    ("mdformat markdownlint markdownlint-cli2 rumdl", "*.md *.markdown"),
    ("hadolint", "Dockerfile Containerfile"),
];

/// The toolchains that format or check under one of `SUBCOMMANDS`. With another they may launch anything.
const TOOLCHAINS: &[(&str, &str)] = &[
    ("cargo", "*.rs"),
    ("go", "*.go"),
    ("deno", javascript!(" *.json *.jsonc *.md")),
    ("dart", "*.dart"),
    ("zig", "*.zig *.zon"),
    ("mix", "*.ex *.exs *.heex"),
    ("gleam", "*.gleam"),
    ("swift", "*.swift"),
    ("dotnet", "*.cs *.vb"),
    ("terraform tofu", "*.tf *.tfvars"),
    ("buf", "*.proto"),
];
const SUBCOMMANDS: &str = "fmt format vet clippy analyze lint";

/// The options with which a launcher installs a package beside the tool that it runs.
const PACKAGE_OPTIONS: &str = "--with --from --package --spec --group --extra";

/// Returns the event's field `file_types`: the files of each granted command that takes paths and runs a listed tool.
pub fn of_grants(grants: &Grants) -> Option<Value> {
    let mut all = Map::new();
    for (name, command) in grants.commands.iter().filter(|(_, command)| command.paths) {
        all.extend(of_command(&command.argv).map(|types| (name.to_string(), types.split(' ').collect())));
    }
    (!all.is_empty()).then(|| all.into())
}

/// Returns the files that a command is made for, separated by spaces, or `None` if it runs no tool that is listed.
///
/// The tool may follow any launcher, such as `uv run`, or stand in a line for `sh -c`. A line that names tools for
/// different files may choose among them, so it counts as unknown.
pub fn of_command(argv: &[String]) -> Option<&'static str> {
    if let Some(types) = find(TOOLS, program_name(argv.first()?)) {
        return Some(types);
    }
    let is_separator = |c: char| c.is_whitespace() || ";&|()'\"".contains(c);
    let words =
        Vec::from_iter(argv.iter().flat_map(|word| word.split(is_separator)).filter(|w| !w.is_empty()));
    let mut found = Vec::new();
    for (index, word) in words.iter().enumerate() {
        if word.starts_with('-') || index > 0 && among(words[index - 1], PACKAGE_OPTIONS) {
            continue;
        }
        // `cargo +nightly fmt` names its toolchain first.
        let subcommand = words[index + 1..].iter().find(|next| !next.starts_with('+'));
        let name = program_name(word);
        let toolchain =
            find(TOOLCHAINS, name).filter(|_| subcommand.is_some_and(|next| among(next, SUBCOMMANDS)));
        found.extend(toolchain.or(find(TOOLS, name)));
    }
    // Of two tools for one language, the one with fewer types has the files that both take.
    let narrowest = found.iter().copied().min_by_key(|types| types.len())?;
    found.iter().all(|types| narrowest.split(' ').all(|one| among(one, types))).then_some(narrowest)
}

fn find(table: &[(&str, &'static str)], name: &str) -> Option<&'static str> {
    table.iter().find(|(names, _)| among(name, names)).map(|(_, types)| *types)
}

/// Returns a program's name without its folder, version and ending, as in `bin/prettier.cjs`, `ruff@0.6` and
/// `clang-format-18`.
fn program_name(word: &str) -> &str {
    let name = word.rsplit(['/', ':']).next().unwrap_or(word);
    let name = name.split(['@', '=', '[', '.']).next().unwrap_or(name);
    let version =
        name.match_indices('-').find(|(at, _)| name[at + 1..].starts_with(|c: char| c.is_ascii_digit()));
    version.map_or(name, |(at, _)| &name[..at])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn first_type(line: &str) -> Option<&str> {
        of_command(&shell_words::split(line).unwrap())?.split(' ').next()
    }

    #[test]
    fn a_tool_is_known_behind_any_launcher_path_or_version() {
        for (line, first) in [
            ("ruff format", "*.py"),
            ("'/opt/my tools/ruff' check --fix", "*.py"),
            ("uv run --no-sync --with prettier ruff format", "*.py"),
            ("uvx ruff@0.6.1 format", "*.py"),
            ("pipx run black==24.1", "*.py"),
            (".venv/bin/python3.12 -m black -q", "*.py"),
            ("poetry run isort --profile black", "*.py"),
            (r#"sh -c 'ruff check --fix "$@"&&black "$@"' sh"#, "*.py"),
            ("npx --no-install prettier --write", "*.js"),
            ("node node_modules/prettier/bin/prettier.cjs -w", "*.js"),
            ("pnpm dlx @biomejs/biome@2 format --write", "*.js"),
            ("deno fmt", "*.js"),
            ("deno run -A npm:stylelint", "*.css"),
            ("bundle exec rubocop -a", "*.rb"),
            ("java -jar lib/google-java-format-1.22.0-all-deps.jar -i", "*.java"),
            ("clang-format-18 -i", "*.c"),
            ("cargo +nightly fmt --", "*.rs"),
            ("go run mvdan.cc/gofumpt@latest -w", "*.go"),
            ("terraform fmt", "*.tf"),
        ] {
            assert_eq!(first_type(line), Some(first), "{line}");
        }
    }

    #[test]
    fn a_script_or_a_choice_among_tools_is_unknown() {
        for line in [
            "",
            "./format.sh",
            "npm run format --",
            "cargo run --bin tidy",
            "deno run tidy.ts",
            "tidy --style=black",
            "sh -c 'case $0 in *.py) black $0;; *.go) gofmt -w $0;; esac'",
        ] {
            assert_eq!(first_type(line), None, "{line}");
        }
    }
}
