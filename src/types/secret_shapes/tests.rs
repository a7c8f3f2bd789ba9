//! In these samples `«…»` marks what must be found, and nothing else may be.

use std::ops::Range;

use super::{catalogue::SHAPES, *};

/// Made-up characters that look random, so that no sample holds a token as it is committed.
fn random(length: usize) -> String {
    let alphabet = b"q7Zk2XbR9mWc4TfJ8vNd3HgL6pYs5Br";
    (0..length).map(|index| char::from(alphabet[(index + index / 31 * 7) % 31])).collect()
}

fn github_token() -> String {
    format!("ghp_{}", random(36))
}

fn marked(text: &str, mut ranges: Vec<Range<usize>>) -> String {
    ranges.sort_by_key(|range| (range.start, usize::MAX - range.end));
    let (mut marked, mut done) = (String::new(), 0);
    for range in ranges {
        if range.end > done {
            marked += &format!("{}«{}»", &text[done.min(range.start)..range.start], &text[range.clone()]);
            done = range.end;
        }
    }
    marked + &text[done..]
}

fn ranges(spans: Vec<(Range<usize>, &str)>) -> Vec<Range<usize>> {
    spans.into_iter().map(|(range, _)| range).collect()
}

/// Each line of `samples` is one text. In it `⏎` is a newline, `␛` is ESC, `␉` is a tab, `␍` is a carriage return,
/// `RANDOM` and `BASE64` are 32 and 64 random characters, and `GHP` is a token.
#[track_caller]
fn assert_finds(samples: &str) {
    let mut wrong = Vec::new();
    for sample in samples.lines().filter(|line| !line.is_empty()) {
        let mut expected = sample
            .replace("RANDOM", &random(32))
            .replace("BASE64", &random(64))
            .replace("GHP", &github_token());
        for (sign, character) in [('⏎', "\n"), ('␛', "\x1b"), ('␉', "\t"), ('␍', "\r")] {
            expected = expected.replace(sign, character);
        }
        let text = expected.replace(['«', '»'], "");
        let found = marked(&text, ranges(find(&text)));
        if found != expected {
            wrong.push(format!("{sample}\n  gave {found:?}"));
        }
    }
    assert!(wrong.is_empty(), "\n{}", wrong.join("\n"));
}

#[test]
fn variables_are_found_as_shells_and_containers_print_them() {
    assert_finds(include_str!("samples/variables.txt"));
}

#[test]
fn settings_are_found_in_config_files_and_tables() {
    assert_finds(include_str!("samples/settings.txt"));
}

#[test]
fn credentials_are_found_in_urls_headers_and_commands() {
    assert_finds(include_str!("samples/credentials.txt"));
}

#[test]
fn colours_prefixes_and_escapes_hide_no_secret() {
    assert_finds(include_str!("samples/formatting.txt"));
}

#[test]
fn a_private_key_is_found_whole_or_cut_and_the_text_after_it_stays() {
    assert_finds(include_str!("samples/private_keys.txt"));
}

#[test]
fn code_prose_hashes_and_placeholders_are_left_alone() {
    assert_finds(include_str!("samples/harmless.txt"));
}

#[test]
fn every_shape_finds_its_shortest_token() {
    for (kind, template) in SHAPES {
        let mut token = String::new();
        for (index, part) in template.split(['{', '}']).enumerate() {
            if index % 2 == 0 {
                token += part;
                continue;
            }
            let length = part[1..].split(['-', '+', '!']).next().unwrap().parse().unwrap();
            let alphabet = match &part[..1] {
                "d" | "h" | "g" => "7391582".to_owned(),
                "c" => random(31).to_uppercase(),
                "l" => random(31).to_lowercase(),
                _ => random(31),
            };
            token.extend(alphabet.chars().cycle().take(length));
        }
        let text = format!("It is {token}.");
        let is_found = |(range, name): &(Range<usize>, &str)| name == kind && range.end == text.len() - 1;
        assert!(find_tokens(&text).iter().any(is_found), "{template}: {:?}", find_tokens(&text));
    }
}

#[test]
fn only_a_token_is_a_token_and_only_a_random_value_is_random() {
    let text = format!("A_PASSWORD=hunter2\nB_SECRET={}\n{}", random(32), github_token());
    let names =
        |spans: Vec<(Range<usize>, &str)>| spans.iter().map(|span| span.1).collect::<Vec<_>>().join(" ");
    assert_eq!(names(find(&text)), "A_PASSWORD B_SECRET github-token");
    assert_eq!(names(find_tokens_and_random_values(&text)), "B_SECRET github-token");
    assert_eq!(names(find_tokens(&text)), "github-token");
}

#[test]
fn a_member_is_judged_by_its_key() {
    for (key, expected) in [
        ("password", "«hun\"ter2»"),
        ("Db:Password", "«tiger»"),
        ("Authorization", "Basic «YWxhZGRpbjpvcGVu»"),
        ("password", "${PASSWORD}"),
        ("token", "identifier"),
        ("user", "hunter2"),
        ("", "hunter2"),
    ] {
        let value = expected.replace(['«', '»'], "");
        assert_eq!(marked(&value, find_in_member(key, &value)), expected, "{key}");
    }
}

#[test]
fn a_name_is_secret_by_its_last_words() {
    let secret = "DB_PASSWORD DB_PASS PGPASSWORD MYSQL_PWD Db:Password apiKey client_secret APIKEY GH_TOKEN \
                  //registry.npmjs.org/:_authToken STRIPE_KEY SECRET_KEY_BASE AWS_SECRET_ACCESS_KEY PASSWORD_2";
    for name in secret.split(' ') {
        assert!(is_secret_name(name), "{name}");
    }
    let plain = "PWD OLDPWD DB_HOST TOKEN_URL PASSWORD_FILE max_tokens PUBLIC_KEY key primary_key monkey bypass \
                 NextToken SSH_AUTH_SOCK requirePassword _ ";
    for name in plain.split(' ') {
        assert!(!is_secret_name(name), "{name}");
    }
}

#[test]
fn a_placeholder_stands_for_no_secret() {
    for value in "|true|None|${X}|$X|<your key>|****|{{ x }}|[redacted:A]|[secret:A]|your-key-here".split('|')
    {
        assert!(is_placeholder(value), "{value}");
    }
    for value in ["hunter2", "postgres", "$ecr3tPw", "a*b*c", "$2b$12$abc", "%Tr0ub4dor"] {
        assert!(!is_placeholder(value), "{value}");
    }
}

#[test]
fn any_cut_or_splice_of_the_samples_gives_ranges_within_the_text() {
    let all = [
        include_str!("samples/variables.txt"),
        include_str!("samples/settings.txt"),
        include_str!("samples/credentials.txt"),
        include_str!("samples/formatting.txt"),
        include_str!("samples/private_keys.txt"),
    ];
    let all =
        all.concat().replace('⏎', "\n").replace('␛', "\x1b").replace('«', "").replace("BASE64", &random(64));
    let all: Vec<char> = all.chars().collect();
    for start in 0..all.len() {
        for length in [5, 9, 14, 22, 40, 120] {
            let other = all.iter().skip(start * 31 % all.len()).take(start % 3 * 10);
            let text: String = all.iter().skip(start).take(length).chain(other).collect();
            for (range, _) in find(&text) {
                assert!(text.get(range).is_some_and(|secret| !secret.is_empty()), "{text:?}");
            }
        }
    }
}
