//! Parses and formats durations and byte sizes with units.

use std::{borrow::Cow, fmt, str::FromStr, time::Duration};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error as _};
use serde_untagged::UntaggedEnumVisitor;

/// A duration with a unit, such as `500ms`, `2.5s` or `2m`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Period(pub Duration);

impl FromStr for Period {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        // The upper bound prevents an overflow when the duration is later added to a point in time.
        const YEAR: Duration = Duration::from_secs(365 * 24 * 3600);
        match humantime::parse_duration(&text.trim().to_lowercase()) {
            Ok(duration) if duration <= YEAR => Ok(Self(duration)),
            Ok(_) => Err(format!("`{text}` is more than a year; give a shorter time")),
            Err(_) => Err(format!("`{text}` is not a time; write it like \"500ms\", \"2s\" or \"5m\"")),
        }
    }
}

impl fmt::Display for Period {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.as_millis() {
            1000..60_000 => write!(f, "{}s", self.0.as_millis() as f64 / 1000.0),
            _ => humantime::format_duration(self.0).fmt(f),
        }
    }
}

impl Serialize for Period {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Period {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        UntaggedEnumVisitor::new()
            .expecting("a time with its unit, in quotes, like \"500ms\" or \"2s\"")
            .string(|text| text.parse().map_err(serde_untagged::de::Error::custom))
            .deserialize(deserializer)
    }
}

impl JsonSchema for Period {
    fn schema_name() -> Cow<'static, str> {
        "Period".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "string", "examples": ["500ms", "2s", "5m"] })
    }
}

/// A number of bytes, either plain or with a unit, such as `64MiB` or `100 MB`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Size(pub u64);

impl FromStr for Size {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let size: Result<bytesize::ByteSize, _> = text.trim().parse();
        size.map(|size| Self(size.0)).map_err(|_| format!("`{text}` is not a size; write it like \"64MiB\""))
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&bytesize::ByteSize(self.0).to_string().replace(".0 ", " "))
    }
}

impl<'de> Deserialize<'de> for Size {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        UntaggedEnumVisitor::new()
            .expecting("a size like \"64MiB\"")
            .u64(|bytes| Ok(Self(bytes)))
            .string(|text| text.parse().map_err(serde_untagged::de::Error::custom))
            .deserialize(deserializer)
    }
}

impl JsonSchema for Size {
    fn schema_name() -> Cow<'static, str> {
        "Size".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": ["string", "integer"], "examples": ["64MiB"] })
    }
}
