//! Parses the time from which a history is read.

use std::{
    str::FromStr,
    time::{Duration, SystemTime},
};

/// A point in time, given as an age such as `1h`, or as a date with an optional time and zone. The default zone is
/// UTC, in which the log's times are shown.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Since(pub SystemTime);

impl FromStr for Since {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let lower = text.trim().to_lowercase();
        let time = match humantime::parse_duration(lower.trim_end_matches(" ago")) {
            Ok(age) => Some(SystemTime::now().checked_sub(age).unwrap_or(SystemTime::UNIX_EPOCH)),
            Err(_) => parse_date(&lower),
        };
        time.map(|time| Self(time.max(SystemTime::UNIX_EPOCH))).ok_or_else(|| {
            "give an age like 30m, 1h or 7d, or a date like 2026-03-14 or \"2026-03-14 09:30\"".to_owned()
        })
    }
}

fn parse_date(text: &str) -> Option<SystemTime> {
    let (date, rest) = text.split_once(['t', ' ']).unwrap_or((text, "00:00"));
    let (clock, zone) = rest.split_at(rest.find(['z', '+', '-']).unwrap_or(rest.len()));
    let clock = clock.trim();
    let seconds = if clock.len() == "09:30".len() { ":00" } else { "" };
    let time = humantime::parse_rfc3339(&format!("{date}T{clock}{seconds}Z")).ok()?;
    if matches!(zone, "" | "z") {
        return Some(time);
    }
    let digits = zone[1..].replacen(':', "", 1);
    let number: u64 = digits.parse().ok().filter(|_| digits.len() == 4)?;
    let (hours, minutes) = (number / 100, number % 100);
    let offset = (hours < 24 && minutes < 60).then(|| Duration::from_secs(hours * 3600 + minutes * 60))?;
    match &zone[..1] {
        "+" => time.checked_sub(offset),
        "-" => time.checked_add(offset),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_date_is_in_utc_unless_it_names_a_zone() {
        let expected = Since(humantime::parse_rfc3339("2026-03-14T00:00:00Z").unwrap());
        for text in [
            " 2026-03-14 ",
            "2026-03-14 00:00",
            "2026-03-14T00:00:00.000Z",
            "2026-03-14T05:30+05:30",
            "2026-03-13 16:00:00 -0800",
        ] {
            assert_eq!(text.parse(), Ok(expected), "{text}");
        }
    }

    #[test]
    fn what_is_neither_an_age_nor_a_date_is_refused() {
        for text in
            ["", "5", "-1h", "2026-02-30", "14.03.2026", "2026-03-14 25:00", "2026-03-14 09:30+é", "é"]
        {
            assert!(text.parse::<Since>().is_err(), "{text}");
        }
    }

    #[test]
    fn an_age_before_1970_means_everything() {
        assert_eq!("9999999 years".parse(), Ok(Since(SystemTime::UNIX_EPOCH)));
    }
}
