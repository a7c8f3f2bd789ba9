//! Recognises a server's rate limit, and waits out a short one.

use std::{
    fmt,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use http::{HeaderMap, StatusCode, header};
use reqwest::Response;

use crate::{
    platform::http_client,
    types::{json, quantity::Period, text},
};

const RETRIES: u32 = 2;
const LONGEST_WAIT: Duration = Duration::from_secs(10);

/// The wait when the server names none.
const USUAL_WAIT: Duration = Duration::from_secs(1);

const MESSAGE_LIMIT: usize = 16 * 1024;

/// The error for a request that a server turned away because it gets too many.
#[derive(Debug)]
pub struct RateLimit {
    host: String,
    status: StatusCode,
    /// The server's own words.
    message: Option<String>,
    wait: Option<Duration>,
    /// The command that logs in, where that may raise the limit.
    pub login_command: Option<String>,
}

impl RateLimit {
    async fn read(mut response: Response, wait: Option<Duration>) -> Self {
        let body =
            tokio::time::timeout(USUAL_WAIT, http_client::read_body(&mut response, MESSAGE_LIMIT)).await;
        let body = body.ok().and_then(Result::ok).unwrap_or_default();
        let body = json::parse(&String::from_utf8_lossy(&body)).unwrap_or_default();
        let places = ["/errors/0/message", "/message", "/error", "/details"];
        let message = places.iter().find_map(|place| body.pointer(place)?.as_str());
        Self {
            host: response.url().authority().to_owned(),
            status: response.status(),
            message: message.map(|message| text::one_line(&text::clip(message, 300))),
            wait,
            login_command: None,
        }
    }
}

impl fmt::Display for RateLimit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { host, status, .. } = self;
        match *status {
            StatusCode::SERVICE_UNAVAILABLE => write!(f, "{host} is down or at its rate limit ({status}")?,
            _ => write!(f, "the rate limit of {host} is reached ({status}")?,
        }
        if let Some(message) = &self.message {
            write!(f, ": {message}")?;
        }
        match self.wait.filter(|wait| !wait.is_zero()) {
            Some(wait) => write!(f, "); try again in {}", Period(wait))?,
            None => f.write_str("); try again later")?,
        }
        match &self.login_command {
            Some(command) => write!(f, ", or run `{command}`, which may raise the limit"),
            None => Ok(()),
        }
    }
}

impl std::error::Error for RateLimit {}

/// Calls `send` until the response is no rate limit. A wait that is long, or that would use up much of `timeout`,
/// ends in a [`RateLimit`] at once.
pub async fn retry<F>(timeout: Duration, send: impl Fn() -> F) -> anyhow::Result<Response>
where
    F: Future<Output = anyhow::Result<Response>>,
{
    let mut retries = 0;
    loop {
        let response = send().await?;
        if !is_rate_limit(response.status(), response.headers()) {
            return Ok(response);
        }
        let asked = asked_wait(response.headers(), SystemTime::now());
        let wait = asked.unwrap_or(USUAL_WAIT);
        if retries == RETRIES || wait > LONGEST_WAIT.min(timeout / 4) {
            return Err(RateLimit::read(response, asked).await.into());
        }
        let host = response.url().authority();
        tracing::warn!("{host} answered {}; trying again in {}", response.status(), Period(wait));
        tokio::time::sleep(wait).await;
        retries += 1;
    }
}

/// Some servers, such as GitHub, report a limit with another status, which only the headers tell from a refusal.
fn is_rate_limit(status: StatusCode, headers: &HeaderMap) -> bool {
    match status.as_u16() {
        429 => true,
        403 | 503 => headers.contains_key(header::RETRY_AFTER) || is_quota_spent(headers),
        _ => false,
    }
}

fn is_quota_spent(headers: &HeaderMap) -> bool {
    headers.get("x-ratelimit-remaining").is_some_and(|left| left == "0")
}

/// Reads `Retry-After`, which is a number of seconds or a date, or else the time at which a spent quota is renewed.
fn asked_wait(headers: &HeaderMap, now: SystemTime) -> Option<Duration> {
    let value = |name: &str| Some(headers.get(name)?.to_str().ok()?.trim());
    let seconds = |text: &str| Duration::try_from_secs_f64(text.parse().ok()?).ok();
    let until = |time: SystemTime| time.duration_since(now).unwrap_or_default();
    let wait = match value("retry-after") {
        Some(text) => seconds(text).or_else(|| httpdate::parse_http_date(text).ok().map(until))?,
        None if is_quota_spent(headers) => {
            until(UNIX_EPOCH.checked_add(seconds(value("x-ratelimit-reset")?)?)?)
        }
        None => return None,
    };
    Some(Duration::from_secs(wait.as_secs_f64().ceil() as u64))
}

/// Checks whether Git or a package manager failed because of a rate limit.
pub fn is_reported_in(stderr: &str) -> bool {
    ["returned error: 429", "HTTP 429", "429 Too Many Requests"].iter().any(|words| stderr.contains(words))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wait_is_read_from_seconds_a_date_or_a_quota_s_renewal() {
        let now = UNIX_EPOCH + Duration::from_secs(60);
        let wait = |pairs: &[(&'static str, &str)]| {
            let headers = pairs.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()));
            asked_wait(&headers.collect(), now).map(|wait| wait.as_secs())
        };
        for (text, seconds) in [
            ("120", Some(120)),
            ("0.2", Some(1)),
            ("Thu, 01 Jan 1970 00:01:30 GMT", Some(30)),
            ("Thu, 01 Jan 1970 00:00:30 GMT", Some(0)),
            ("-1", None),
            ("1e99", None),
            ("soon", None),
        ] {
            assert_eq!(wait(&[("retry-after", text)]), seconds, "{text}");
        }
        assert_eq!(wait(&[("x-ratelimit-remaining", "0"), ("x-ratelimit-reset", "100")]), Some(40));
        assert_eq!(wait(&[("x-ratelimit-remaining", "9"), ("x-ratelimit-reset", "100")]), None);
    }
}
