//! Reads a provider's error: its own words, what kind of error it is, and what the person can do about it.

use std::fmt;

use regex_automata::meta::Regex;
use reqwest::StatusCode;
use serde_json::Value;

use crate::types::{javascript_json, text};

/// What providers say, in lower case, when a request does not fit the context window.
const OVERFLOW: [&str; 19] = [
    "context length",
    "context_length",
    "context window",
    "context_window",
    "context size",
    "context limit",
    "prompt is too long",
    "prompt too long",
    "input is too long",
    "input too long",
    "input token count",
    "input tokens exceed",
    "maximum prompt length",
    "maximum model length",
    "model token limit",
    "reduce the length",
    "too many tokens",
    "request_too_large",
    "`inputs` tokens",
];

/// Where those errors give the size of the window, and that of the request without its reply.
const WINDOW: [&str; 6] = [
    "maximum (?:context|prompt|model) length (?:is|of) ([0-9]+)",
    "([0-9]+) maximum",
    "context size [(]([0-9]+)",
    "[+] [0-9]+ > ([0-9]+)",
    "tokens allowed [(]([0-9]+)",
    "context length is only ([0-9]+)",
];
const INPUT: [&str; 4] = [
    "([0-9]+) in (?:the|your) (?:messages|prompt)",
    "([0-9]+) input tokens",
    "([0-9]+) of text input",
    "([0-9]+) [+] [0-9]+ >",
];

const FILTERED: [&str; 5] =
    ["content_filter", "content_policy", "content management policy", "usage policy", "content exists risk"];

/// How much of an error is searched. Some servers quote the whole request after their message.
const SEARCHED_BYTES: usize = 4096;

/// An answer of the provider that is not a reply.
#[derive(Debug)]
pub struct ProviderError {
    /// A success if the error came inside a stream, or in a body with that status.
    status: StatusCode,
    /// The status, or the one that an error with a successful status stands for.
    code: u16,
    said: String,
    /// The start of the body in lower case, which includes the error's code and parameter.
    searched: String,
    is_json: bool,
}

/// The sizes in tokens that an error about the context window names.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Overflow {
    pub window: Option<u64>,
    pub input: Option<u64>,
}

impl ProviderError {
    pub fn new(status: StatusCode, body: &str) -> Self {
        let parsed = javascript_json::parse(body).ok();
        // Gemini wraps its error in a list.
        let answer = parsed.as_ref().map_or(&Value::Null, |parsed| parsed.get(0).unwrap_or(parsed));
        let error =
            [&answer["error"], &answer["choices"][0]["error"]].into_iter().find(|error| !error.is_null());
        let code = match error {
            Some(error) if status.is_success() => code_of(error),
            _ => status.as_u16(),
        };
        let words = words_of(error.unwrap_or(answer)).unwrap_or_else(|| body.to_owned());
        Self {
            status,
            code,
            said: text::one_line(&text::clip(&words, 500)),
            searched: text::clip(&format!("{} {body}", text::clip(&words, 1024)), SEARCHED_BYTES)
                .to_lowercase(),
            is_json: parsed.is_some(),
        }
    }

    /// Checks whether the error has one of these phrases, which are in lower case.
    pub fn mentions(&self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| self.searched.contains(phrase))
    }

    pub fn numbers(&self) -> impl Iterator<Item = u32> {
        self.said.split(|c: char| !c.is_ascii_digit()).filter_map(|digits| digits.parse().ok())
    }

    /// Checks whether the same request may succeed a moment later.
    pub fn is_transient(&self) -> bool {
        matches!(self.code, 408 | 429 | 500..) && self.overflow().is_none()
    }

    /// Checks whether the provider objects to what the request holds, so that it would refuse it again.
    pub fn is_rejection(&self) -> bool {
        matches!(self.code, 400 | 413 | 422) || self.overflow().is_some()
    }

    /// Checks whether the error may be about the request's form. llama.cpp answers 500 when a model's template
    /// refuses the messages, and OpenAI 404 for an item that it does not know.
    pub fn may_concern_form(&self) -> bool {
        matches!(self.code, 400 | 404 | 422 | 500) && self.overflow().is_none()
    }

    /// Checks whether the provider's content filter refused the conversation.
    pub fn is_filtered(&self) -> bool {
        matches!(self.code, 400 | 422) && self.mentions(&FILTERED)
    }

    pub fn overflow(&self) -> Option<Overflow> {
        // Groq names the context window when only the limit for the reply is too high.
        let says_so = self.mentions(&OVERFLOW) && !self.mentions(&["the maximum value for"]);
        let is_overflow = self.code == 413 || matches!(self.code, 400 | 422 | 500) && says_so;
        // Where vLLM says "at least", it has stopped counting.
        let input = || self.number_at(&INPUT).filter(|_| !self.mentions(&["at least"]));
        is_overflow.then(|| Overflow {
            window: self.number_at(&WINDOW).filter(|tokens| *tokens > 0),
            input: input(),
        })
    }

    /// Returns the number that the first match of these patterns captures.
    pub fn number_at(&self, patterns: &[&str]) -> Option<u64> {
        let regex = Regex::new_many(patterns).ok()?;
        let mut found = regex.create_captures();
        regex.captures(self.searched.as_str(), &mut found);
        self.searched[found.get_group(1)?.range()].parse().ok()
    }

    fn advice(&self) -> &'static str {
        match self.code {
            _ if self.code == 402 || self.mentions(&["insufficient_quota", "credit balance"]) => {
                "check your account's credit"
            }
            _ if self.overflow().is_some() => {
                "shorten the prompt, offer fewer tools, or use a larger context window"
            }
            _ if self.is_filtered() => "reword the prompt",
            401 | 403 => "check the API key",
            404 | 405 => "check the model and the base URL",
            300..=399 => "set the base URL to the address that it redirects to",
            429 => "wait for the rate limit to pass, then try again",
            408 | 500.. => "try again later",
            _ => "check the model and its settings",
        }
    }
}

/// Returns the status that an error inside a successful response stands for.
fn code_of(error: &Value) -> u16 {
    if let Some(code @ 400..600) = error["code"].as_u64() {
        return code as u16;
    }
    let kind = format!("{} {}", error["type"], error["code"]);
    if kind.contains("rate_limit") {
        429
    } else if ["overloaded", "api_error", "server_error", "timeout"].iter().any(|word| kind.contains(word)) {
        500
    } else {
        400
    }
}

fn words_of(error: &Value) -> Option<String> {
    let words = [error, &error["message"], &error["detail"]].into_iter().find_map(Value::as_str)?;
    // OpenRouter says only "Provider returned error", and passes the provider's words on beside it.
    Some(error["metadata"]["raw"].as_str().map_or_else(|| words.to_owned(), |raw| format!("{words}: {raw}")))
}

impl fmt::Display for ProviderError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (said, advice) = (&self.said, self.advice());
        let status =
            format!("{} {}", self.status.as_u16(), self.status.canonical_reason().unwrap_or_default());
        let status = status.trim_end();
        match self.code {
            200..300 if self.is_json => {
                write!(f, "the model's reply makes no sense; check the base URL: {said}")
            }
            200..300 => write!(f, "the model's reply is not JSON; check the base URL: {said}"),
            _ if self.status.is_success() => write!(f, "the provider reported an error: {said} ({advice})"),
            _ if said.is_empty() => write!(f, "the provider answered {status}; {advice}"),
            401 | 403 | 404 => write!(f, "the provider answered {status}; {advice}: {said}"),
            _ => write!(f, "the provider answered {status}: {said} ({advice})"),
        }
    }
}

impl std::error::Error for ProviderError {}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn error(status: u16, message: &str) -> ProviderError {
        let body = json!({ "error": { "message": message } }).to_string();
        ProviderError::new(StatusCode::from_u16(status).unwrap(), &body)
    }

    #[test]
    fn each_provider_s_overflow_is_known_with_the_sizes_that_it_names() {
        for (message, window, input) in [
            ("prompt is too long: 213462 tokens > 200000 maximum", Some(200_000), None),
            (
                "input length and `max_tokens` exceed context limit: 170000 + 32768 > 200000",
                Some(200_000),
                Some(170_000),
            ),
            ("Your input exceeds the context window of this model.", None, None),
            (
                "This model's maximum context length is 8192 tokens. However, you requested 33000 tokens (232 in the \
                 messages, 32768 in the completion).",
                Some(8192),
                Some(232),
            ),
            (
                "'max_tokens' or 'max_completion_tokens' is too large: 2000. This model's maximum context length is \
                 4096 tokens and your request has 2104 input tokens (2000 > 4096 - 2104).",
                Some(4096),
                Some(2104),
            ),
            (
                "request (2322 tokens) exceeds the available context size (1024 tokens), try increasing it",
                Some(1024),
                None,
            ),
            (
                "The input token count (1196265) exceeds the maximum number of tokens allowed (1048575)",
                Some(1_048_575),
                None,
            ),
            (
                "This model's maximum prompt length is 131072 but the request contains 537812 tokens",
                Some(131_072),
                None,
            ),
            (
                "This model's maximum context length is 4096 tokens; your prompt contains at least 97 input tokens",
                Some(4096),
                None,
            ),
            ("Input is too long for requested model.", None, None),
            ("Please reduce the length of the messages or completion.", None, None),
        ] {
            assert_eq!(error(400, message).overflow(), Some(Overflow { window, input }), "{message}");
        }
    }

    #[test]
    fn a_rate_limit_on_tokens_is_no_overflow() {
        let error = error(429, "Too many tokens, please wait before trying again.");
        assert!(error.overflow().is_none() && error.is_transient());
    }

    #[test]
    fn the_provider_s_words_are_found_in_each_shape_of_error() {
        for body in [
            json!({ "error": "No." }),
            json!([{ "error": { "code": 400, "message": "No." } }]),
            json!({ "object": "error", "message": "No." }),
            json!({ "detail": "No." }),
        ] {
            assert_eq!(ProviderError::new(StatusCode::BAD_REQUEST, &body.to_string()).said, "No.");
        }
    }
}
