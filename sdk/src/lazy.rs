use std::{
    fmt,
    ops::{Deref, DerefMut, Range},
    sync::{Arc, OnceLock},
};

use serde::{Serialize, Serializer};
use serde_json::Value;

use crate::reader;

/// A JSON value that is parsed when it is first used, so a hook pays nothing for a large one that it ignores.
///
/// It dereferences to a [`Value`]: write `event.arguments["path"]`, or `match &*event.result`.
#[derive(Clone, Default)]
pub struct LazyValue {
    /// The event's text, and the place of this value in it.
    source: Option<(Arc<String>, Range<usize>)>,
    parsed: OnceLock<Value>,
}

impl LazyValue {
    pub(crate) fn new(event: &Arc<String>, place: Range<usize>) -> Self {
        Self { source: Some((Arc::clone(event), place)), parsed: OnceLock::new() }
    }

    /// The JSON text that the host sent. Scanning it takes far less memory than parsing many small objects.
    pub fn json(&self) -> &str {
        self.source.as_ref().and_then(|(event, place)| event.get(place.clone())).unwrap_or("null")
    }
}

impl Deref for LazyValue {
    type Target = Value;

    fn deref(&self) -> &Value {
        self.parsed.get_or_init(|| reader::parse(self.json()))
    }
}

impl DerefMut for LazyValue {
    fn deref_mut(&mut self) -> &mut Value {
        let _: &Value = self;
        self.parsed.get_mut().expect("the line above has parsed it")
    }
}

impl From<LazyValue> for Value {
    fn from(mut lazy: LazyValue) -> Self {
        lazy.take()
    }
}

impl<T> PartialEq<T> for LazyValue
where
    Value: PartialEq<T>,
{
    fn eq(&self, other: &T) -> bool {
        **self == *other
    }
}

impl PartialEq<LazyValue> for Value {
    fn eq(&self, other: &LazyValue) -> bool {
        *self == **other
    }
}

impl Serialize for LazyValue {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (**self).serialize(serializer)
    }
}

impl fmt::Debug for LazyValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&**self, f)
    }
}

impl fmt::Display for LazyValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&**self, f)
    }
}
