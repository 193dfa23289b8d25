//! Reads a list of steps, in which one that needs no settings may be just its name.

use std::fmt;

use serde::de::value::MapAccessDeserializer;
use serde::de::{Error, IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::Step;

pub(in crate::job) fn step_list<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Step>, D::Error> {
    Ok(Vec::<Item>::deserialize(deserializer)?.into_iter().map(|item| item.0).collect())
}

struct Item(Step);

impl<'de> Deserialize<'de> for Item {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ItemVisitor).map(Self)
    }
}

struct ItemVisitor;

impl<'de> Visitor<'de> for ItemVisitor {
    type Value = Step;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("a step, such as `filter: qty > 0`")
    }

    fn visit_str<E: Error>(self, name: &str) -> Result<Step, E> {
        Step::deserialize(serde_json::json!({name: {}})).map_err(E::custom)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Step, A::Error> {
        let step = Step::deserialize(MapAccessDeserializer::new(&mut entries))?;
        match entries.next_key::<IgnoredAny>()? {
            Some(_) => Err(A::Error::custom("an item holds one step; start the next with `-`, or indent its settings")),
            None => Ok(step),
        }
    }
}
