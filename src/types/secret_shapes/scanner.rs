//! The one pass over a text, which hands each place that could hold a secret to its rule.

use std::ops::Range;

use super::{
    assignments,
    bytes::{is_quote, is_space, skip, skip_back, starts_with_ignore_case},
    commands,
    escapes::Encoding,
    finding::{Finding, Name},
    headers,
    labels::Label,
    private_keys, tables,
    tokens::TokenFinder,
    triggers::{self, Rule, TABLE},
    urls,
};

/// How many layers of URL encoding are taken off.
const MAX_DEPTH: u8 = 2;

pub fn scan(text: &[u8]) -> Vec<Finding> {
    let Some(decoded) = Encoding::Terminal.decode(text) else { return Scanner::run(text, 0) };
    let mut findings = Scanner::run(&decoded, 0);
    Encoding::Terminal.map_back(text, &mut findings);
    findings
}

/// How far each rule has read. No rule starts again before that place, which keeps the time linear.
#[derive(Default)]
struct Progress {
    label: usize,
    value: usize,
    /// The rows of the last table. Its header comes before them, and may name several secrets.
    table: Range<usize>,
    url: usize,
    percent: usize,
    private_key: usize,
    bearer: usize,
    command: usize,
}

#[derive(Default)]
struct Scanner<'a> {
    text: &'a [u8],
    depth: u8,
    read: Progress,
    tokens: TokenFinder,
    findings: Vec<Finding>,
}

impl<'a> Scanner<'a> {
    fn run(text: &'a [u8], depth: u8) -> Vec<Finding> {
        let (mut scanner, mut window) = (Self { text, depth, ..Self::default() }, 0);
        for (last, byte) in text.iter().enumerate() {
            window = triggers::push(window, *byte);
            let mut number = TABLE.first[triggers::hash(window)];
            while number != 0 {
                let trigger = &TABLE.triggers[usize::from(number)];
                if trigger.window == window {
                    scanner.apply(trigger.rule, trigger.literal, last - 2);
                }
                number = trigger.next;
            }
        }
        scanner.findings
    }

    #[inline(never)]
    fn apply(&mut self, rule: Rule, literal: &str, start: usize) {
        let Self { text, read, findings, .. } = self;
        let end = start + literal.len();
        match rule {
            Rule::Shape(index) => findings.extend(self.tokens.find(text, start, literal, index)),
            Rule::Keyword if start < read.label => {}
            _ if !starts_with_ignore_case(&text[start..], literal) => {}
            Rule::Keyword => {
                if let Some(label) = Label::around(text, start, &mut read.label) {
                    if !read.table.contains(&start) {
                        tables::find(text, &label, &mut read.table, findings);
                    }
                    if start >= read.value {
                        assignments::find(text, &label, &mut read.value, findings);
                    }
                }
            }
            Rule::Url if start >= read.url => findings.extend(urls::password(text, end, &mut read.url)),
            Rule::GoDsn if start >= read.url => findings.extend(urls::go_dsn(text, start, &mut read.url)),
            Rule::Oracle => findings.extend(urls::oracle(text, end)),
            Rule::Pgpass if start >= read.url => {
                findings.extend(urls::pgpass(text, start..end, &mut read.url))
            }
            Rule::Percent if start >= read.percent && self.depth < MAX_DEPTH => self.percent_encoded(start),
            Rule::Pem if start >= read.private_key => {
                findings.extend(private_keys::pem(text, start, &mut read.private_key));
            }
            Rule::Putty if start >= read.private_key => {
                findings.extend(private_keys::putty(text, end, &mut read.private_key));
            }
            Rule::Bearer if start >= read.bearer => {
                findings.extend(headers::bearer(text, end, &mut read.bearer))
            }
            Rule::Command if start >= read.command => {
                commands::find(text, start, &mut read.command, findings)
            }
            Rule::Sql => findings.extend(commands::sql_password(text, end)),
            _ => {}
        }
    }

    /// Searches one URL-encoded word again, decoded. The first search still counts, as `%26` does not end a value.
    fn percent_encoded(&mut self, position: usize) {
        let is_in_word = |byte| !is_space(byte) && !is_quote(byte) && byte != b'&';
        let start = skip_back(self.text, position, position - self.read.percent, is_in_word);
        self.read.percent = skip(self.text, position, is_in_word);
        let word = &self.text[start..self.read.percent];
        let Some(decoded) = Encoding::Percent.decode(word) else { return };
        let mut findings = Scanner::run(&decoded, self.depth + 1);
        Encoding::Percent.map_back(word, &mut findings);
        for mut finding in findings {
            finding.range = start + finding.range.start..start + finding.range.end;
            if let Name::At(range) = &mut finding.name {
                *range = start + range.start..start + range.end;
            }
            self.findings.push(finding);
        }
    }
}
