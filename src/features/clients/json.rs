//! Reads a client's JSON one field at a time. A field that is not needed may be of any type, size
//! or depth without costing the others.

use std::collections::BTreeMap;
use std::fmt;

use serde::Deserializer;
use serde::de::Visitor;
use serde_json::value::RawValue;

#[derive(Default)]
pub struct Fields<'a>(BTreeMap<String, &'a RawValue>);

impl<'a> Fields<'a> {
    /// Some clients on Windows send one or even two byte order marks.
    pub fn parse(text: &'a str) -> serde_json::Result<Self> {
        serde_json::from_str(text.trim_start_matches('\u{feff}')).map(Self)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn has(&self, key: &str) -> bool {
        self.0.contains_key(key)
    }

    /// Whether the value is `true` or a count above zero.
    pub fn is_true(&self, key: &str) -> bool {
        self.0.get(key).is_some_and(|value| value.get().starts_with(|c| matches!(c, 't' | '1'..='9')))
    }

    /// The size of the value as JSON.
    pub fn bytes(&self, key: &str) -> usize {
        self.0.get(key).map_or(0, |value| value.get().len())
    }

    /// The first of the keys that holds a string which is not empty.
    pub fn text(&self, keys: &[&str]) -> Option<String> {
        self.values(keys).filter_map(lenient_string).find(|text| !text.is_empty())
    }

    /// The strings in a list, or the one string.
    pub fn texts(&self, keys: &[&str]) -> Vec<String> {
        self.list(keys).into_iter().filter_map(lenient_string).collect()
    }

    pub fn object(&self, keys: &[&str]) -> Self {
        self.values(keys).find_map(|value| Self::parse(value.get()).ok()).unwrap_or_default()
    }

    pub fn objects(&self, keys: &[&str]) -> Vec<Self> {
        self.list(keys).into_iter().filter_map(|value| Self::parse(value.get()).ok()).collect()
    }

    fn list(&self, keys: &[&str]) -> Vec<&'a RawValue> {
        let elements =
            |value: &'a RawValue| serde_json::from_str(value.get()).unwrap_or_else(|_| vec![value]);
        self.values(keys).flat_map(elements).collect()
    }

    fn values(&self, keys: &[&str]) -> impl Iterator<Item = &'a RawValue> {
        keys.iter().filter_map(|key| self.0.get(*key).copied())
    }
}

/// JavaScript cuts strings in the middle of an emoji, and the JSON parser accepts such a half only
/// when asked for bytes.
fn lenient_string(value: &RawValue) -> Option<String> {
    struct Lossy;
    impl Visitor<'_> for Lossy {
        type Value = String;

        fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
            formatter.write_str("a string")
        }

        fn visit_bytes<E>(self, bytes: &[u8]) -> Result<String, E> {
            Ok(String::from_utf8_lossy(bytes).into_owned())
        }
    }
    serde_json::Deserializer::from_str(value.get()).deserialize_bytes(Lossy).ok()
}
