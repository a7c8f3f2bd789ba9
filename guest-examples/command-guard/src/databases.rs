//! Dropping and emptying databases, by a client or by a migration tool.

use shell_effects::{Args, CODE_LIMIT, Step, text::among};

use crate::system::is_one_of;

const SQL_CLIENTS: &str = "sql psql pgcli mysql mariadb mycli sqlite3 sqlite duckdb sqlcmd sqlplus clickhouse \
    clickhouse-client cockroach cqlsh snowsql usql bq wrangler turso prisma";

const REDIS_OPTIONS: &str = "h p a n u s user pass";

/// Programs, and the arguments that make them empty a database. See [`is_one_of`].
const RESETS: &[(&str, &str)] = &[
    ("dropdb pg_dropcluster", ""),
    ("mysqladmin mariadb-admin", "drop"),
    ("prisma", "migrate reset, --force-reset, --accept-data-loss"),
    ("rails rake", "db:drop*, db:reset, db:purge*, db:schema:load, db:migrate:reset, db:truncate_all"),
    ("rails rake", "db:seed:replant, db:structure:load, db:migrate VERSION=0"),
    ("manage.py django-admin", "flush, reset_db, migrate zero"),
    ("artisan", "migrate:fresh, migrate:reset, migrate:refresh, db:wipe"),
    ("console doctrine", "*:database:drop, *:schema:drop, *:schema:update --force, orm:schema-tool:drop"),
    ("drizzle-kit", "push* --force, push* --accept-data-loss"),
    ("zenstack zen astro", "db --force-reset, db --accept-data-loss, migrate reset"),
    ("atlas", "schema clean, schema apply --auto-approve"),
    ("skeema psqldef mysqldef sqlite3def", "--allow-unsafe, --enable-drop*"),
    ("sqlpackage", "*BlockOnPossibleDataLoss=?alse"),
    ("mikro-orm mikro-orm-esm", "schema:drop -*r*, schema:fresh, schema:update -*r*, migration:fresh"),
    ("ace payload", "migrat*:fresh, migrat*:reset, migrat*:refresh, db:wipe, db:truncate"),
    ("sea-orm-cli", "migrate fresh, migrate reset, migrate refresh"),
    ("dbmate migrate", "drop, down -all"),
    ("goose", "reset, down-to 0"),
    ("hasura", "migrate --down all"),
    ("gel edgedb", "wipe, branch drop, instance destroy"),
    ("convex", "import --replace*"),
    ("wp drush", "db reset, db drop, db clean, site empty, sql?drop"),
    // The usual names of a package's scripts for these tools.
    ("npm pnpm yarn bun", "db:reset, db:drop, db:push --force*, db:push --accept-data-loss"),
    ("sequelize sequelize-cli", "db:drop, db:migrate:undo:all"),
    ("typeorm typeorm-ts-node-commonjs typeorm-ts-node-esm", "schema:drop, schema:sync"),
    ("knex", "migrate:rollback --all"),
    ("alembic flask", "downgrade base"),
    ("mix", "ecto.drop, ecto.reset, ecto.rollback --all"),
    ("sqlx diesel dotnet", "database drop, database reset, database update 0"),
    ("flyway liquibase", "clean, dropAll, drop-all"),
    ("supabase", "db reset"),
    ("heroku", "pg:reset, pg:backups:restore"),
    ("mongorestore pg_restore", "--drop, --clean"),
];

pub fn harm(step: &Step) -> Option<&'static str> {
    let mut texts = step.args.iter().map(|arg| without_option(arg)).chain([step.input]);
    let (is_sql, is_mongo) = (among(step.program, SQL_CLIENTS), among(step.program, "mongo mongosh"));
    let harm = if is_one_of(step, RESETS) {
        "empties a database"
    } else if (is_sql || is_mongo) && texts.clone().any(|text| text.len() > CODE_LIMIT) {
        "sends a database more than can be judged (the limit is 256 KiB)"
    } else if step.reads_terminal() && opens_prompt(step) {
        "opens a database's prompt, and no hook sees what is typed into that"
    } else if is_sql {
        texts.find_map(sql_harm)?
    } else if is_mongo {
        texts.any(empties_mongo).then_some("empties a database")?
    } else if among(step.program, "redis-cli valkey-cli") {
        flushes_redis(step).then_some("empties a database")?
    } else {
        return None;
    };
    (!is_throwaway(step)).then_some(harm)
}

/// Whether a client is given nothing to run, and so waits for what is typed.
fn opens_prompt(step: &Step) -> bool {
    let args = |valued| Args::parse(step.args, valued);
    match step.program {
        "psql" | "pgcli" => !args("d h p U v").has("c f l ? command file list"),
        "mysql" | "mariadb" | "mycli" => !args("u p h P D S").has("e ? execute"),
        "sqlite3" | "duckdb" => step.args.iter().filter(|arg| !arg.starts_with('-')).count() < 2,
        "mongo" | "mongosh" => {
            !args("").has("eval f file") && !step.args.iter().any(|arg| arg.ends_with(".js"))
        }
        "redis-cli" | "valkey-cli" => {
            let args = args(REDIS_OPTIONS);
            args.operands.is_empty() && !args.has("v scan stat bigkeys memkeys hotkeys latency")
        }
        _ => false,
    }
}

/// The value in `--command=…` or `-e…`.
fn without_option(arg: &str) -> &str {
    match arg.split_once('=') {
        Some((option, value)) if option.starts_with("--") && !option.contains([' ', '\n']) => value,
        _ => arg.strip_prefix("-c").or(arg.strip_prefix("-e")).unwrap_or(arg),
    }
}

/// Whether the database is named as one for tests, and nothing says that it is not.
fn is_throwaway(step: &Step) -> bool {
    let settings = || step.args.iter().chain(step.env).filter(|word| !word.contains(' '));
    let is_for_tests = |word: &String| {
        word == ":memory:" || (word.starts_with("/tmp/") && !word.ends_with(".sql")) || is_test_name(word)
    };
    settings().any(is_for_tests) && !settings().any(|word| word.contains("prod"))
}

fn is_test_name(name: &str) -> bool {
    name.split(|c: char| !c.is_ascii_alphabetic())
        .any(|word| among(word, "test testing testdb tmp temp scratch"))
}

fn sql_harm(sql: &str) -> Option<&'static str> {
    let statements = statements(sql);
    let verbs: Vec<&str> = statements.iter().filter_map(|words| words.first()).map(String::as_str).collect();
    let is_rehearsal = matches!(verbs[..], ["begin" | "start", .., "rollback"]) && !verbs.contains(&"commit");
    statements.iter().find_map(|words| statement_harm(words)).filter(|_| !is_rehearsal)
}

fn statement_harm(words: &[String]) -> Option<&'static str> {
    let has = |wanted: &str| words.iter().any(|word| word == wanted);
    let is_unbounded = match words.iter().position(|word| word == "where") {
        Some(at) => words[at + 1..].iter().all(|word| among(word, "1 true")) && words.len() > at + 1,
        None => !has("limit"),
    };
    let [verb, object, rest @ ..] = words else { return None };
    let name = rest.last().unwrap_or(object);
    let is_scratch = name.ends_with("_test") || name.starts_with("tmp_") || name.starts_with("temp_");
    match verb.as_str() {
        "drop" | "truncate" if is_scratch => None,
        "alter" if rest.windows(2).any(|pair| pair == ["drop", "column"]) => Some("drops a column"),
        "drop" if among(object, "database schema keyspace owned") => Some("drops a database"),
        "drop" if object == "table" => Some("drops a table"),
        "truncate" => Some("empties a table"),
        "delete" if is_unbounded => Some("deletes every row of a table"),
        "update" if is_unbounded && has("set") => Some("overwrites every row of a table"),
        _ => None,
    }
}

/// Each statement's words in lower case, with `'` for a string, and without comments.
fn statements(sql: &str) -> Vec<Vec<String>> {
    let after = |text: &'_ str, closer: &str| text.find(closer).map_or(text.len(), |at| at + closer.len());
    let (mut all, mut words, mut rest) = (Vec::new(), Vec::new(), sql);
    while let Some(first) = rest.chars().next() {
        let length = match first {
            '\'' => {
                words.push("'".to_owned());
                1 + after(&rest[1..], "'")
            }
            // A backslash starts one of the client's own commands.
            '\\' => after(rest, "\n"),
            '-' if rest.starts_with("--") => after(rest, "\n"),
            '/' if rest.starts_with("/*") => after(rest, "*/"),
            ';' => {
                all.push(std::mem::take(&mut words));
                1
            }
            _ if first.is_ascii_alphanumeric() || !first.is_ascii() => {
                let end = rest.find(|c: char| c.is_ascii() && !c.is_ascii_alphanumeric() && c != '_');
                words.push(rest[..end.unwrap_or(rest.len())].to_ascii_lowercase());
                end.unwrap_or(rest.len())
            }
            _ => 1,
        };
        rest = &rest[length..];
    }
    all.push(words);
    all
}

fn empties_mongo(script: &str) -> bool {
    let script = script.replace(' ', "");
    [".dropDatabase(", ".drop(", ".deleteMany({})", ".remove({})"].iter().any(|call| script.contains(call))
}

fn flushes_redis(step: &Step) -> bool {
    let command = Args::leading(step.args, REDIS_OPTIONS).1.first().map(String::as_str);
    let mut verbs = command.into_iter().chain(step.input.lines().filter_map(|line| line.split(' ').next()));
    verbs.any(|verb| verb.eq_ignore_ascii_case("flushall") || verb.eq_ignore_ascii_case("flushdb"))
}
