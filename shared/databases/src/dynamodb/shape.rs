//! The types that a scan met at each path, so that a copy to another table can have them back.
//!
//! The lake holds binary values, very long numbers and attributes of mixed types as text, and sets as arrays.

use std::collections::HashMap;

use aws_sdk_dynamodb::types::AttributeValue;
use base64::prelude::{BASE64_STANDARD, Engine};
use inlay_engine::schema::{ELEMENT, FieldPath, Type, clean_name};
use inlay_engine::{json_elements, json_members};
use inlay_lake::job::steps::{Explode, ShortOr};
use inlay_lake::job::{JobSpec, Step};
use inlay_lake::{Error, Result};
use serde_json::Value;

/// The keys of a map may be data, so those past this many share one shape.
const MOST_MEMBERS: usize = 1000;
const OTHER_MEMBERS: &str = "*";

/// What can still be told of a value once it is text.
#[derive(Clone, Copy, PartialEq)]
enum Look {
    Number,
    Truth,
    Object,
    Array,
    Other,
}

impl Look {
    fn of(text: &str) -> Self {
        match text.as_bytes() {
            b"true" | b"false" => Self::Truth,
            [b'{', .., b'}'] => Self::Object,
            [b'[', .., b']'] => Self::Array,
            [b'-' | b'.' | b'0'..=b'9', ..] if text.parse::<f64>().is_ok() => Self::Number,
            _ => Self::Other,
        }
    }
}

#[derive(Clone, Default)]
pub(crate) struct Shape {
    /// Each type's tag, such as `N`, with each look that it has had.
    tags: Vec<(Look, String)>,
    /// By clean name.
    members: HashMap<String, Shape>,
}

impl Shape {
    /// Takes a value of typed JSON, and its tag.
    pub fn note(&mut self, tag: &str, value: &Value) {
        let look = match value {
            Value::String(text) => Look::of(text),
            Value::Object(_) => Look::Object,
            Value::Array(_) => Look::Array,
            _ if tag == "BOOL" => Look::Truth,
            _ => return,
        };
        if !self.tags.iter().any(|known| (known.0, &*known.1) == (look, tag)) {
            self.tags.push((look, tag.to_owned()));
        }
        let members = value.as_object().into_iter().flatten().map(|(name, value)| (clean_name(name), value));
        let elements = value.as_array().into_iter().flatten().map(|value| (ELEMENT.to_owned(), value));
        for (name, value) in members.chain(elements) {
            let has_room = self.members.len() < MOST_MEMBERS || self.members.contains_key(&name);
            let inner = self.members.entry(if has_room { name } else { OTHER_MEMBERS.to_owned() }).or_default();
            match value.as_object().and_then(|typed| typed.iter().next()) {
                Some((tag, value)) => inner.note(tag, value),
                // The elements of a set have no tags of their own.
                None => inner.note(&tag[..1], value),
            }
        }
    }

    /// The shape of the job's rows. A value that it computes, hides or gives a type has none.
    pub fn after(mut self, job: &JobSpec) -> Self {
        // Declared `binary`, a value is the bytes of its base64.
        let retypes = |ty: &Type| *ty != Type::Binary;
        self.forget(job.columns.iter().filter(|(_, ty)| retypes(&ty.to_long().r#type.0)).map(|(path, _)| path));
        for step in &job.steps {
            match step {
                Step::Cast(casts) => {
                    self.forget(casts.iter().filter(|(_, ty)| retypes(&ty.to_long().r#type.0)).map(|(path, _)| path))
                }
                Step::Derive(derived) => self.forget(derived.keys()),
                Step::Mask(masked) => self.forget(masked.keys()),
                Step::Drop(dropped) => self.forget(dropped.iter()),
                Step::Rename(names) => {
                    let moved: Vec<_> = names.iter().map(|(old, new)| (new, std::mem::take(self.at(old)))).collect();
                    moved.into_iter().for_each(|(new, shape)| *self.at(new) = shape);
                }
                Step::ApplyMapping(mappings) => {
                    let mut before = std::mem::take(&mut self);
                    for mapping in mappings.iter().filter(|mapping| !mapping.target_type.as_ref().is_some_and(retypes))
                    {
                        *self.at(&mapping.target) = before.at(&mapping.source).clone();
                    }
                }
                Step::Explode(ShortOr::Short(path) | ShortOr::Long(Explode { path, .. })) => {
                    let array = self.at(path);
                    *array = array.members.remove(ELEMENT).unwrap_or_default();
                }
                Step::Flatten(_) => self.flatten(),
                Step::Select(_) | Step::Filter(_) | Step::DropRows(_) | Step::Expect(_) | Step::Sample(_) => {}
                Step::Distinct(_) | Step::Sort(_) | Step::FillMissing(_) | Step::DropNullFields(_) => {}
                Step::Unbox(_) | Step::Join(_) => {}
                _ => self = Self::default(),
            }
        }
        self
    }

    fn at(&mut self, path: &FieldPath) -> &mut Self {
        path.0.iter().fold(self, |shape, name| {
            // Once its elements are changed, a set may hold one twice.
            shape.tags.retain(|(_, tag)| name != ELEMENT || tag == "L");
            shape.members.entry(name.clone()).or_default()
        })
    }

    /// Lets `a_b` stand for `a.b` too.
    fn flatten(&mut self) {
        for (name, mut outer) in self.members.clone() {
            outer.flatten();
            for (member, inner) in outer.members {
                self.members.entry(format!("{name}_{member}")).or_insert(inner);
            }
        }
    }

    fn forget<'a>(&mut self, paths: impl Iterator<Item = &'a FieldPath>) {
        paths.for_each(|path| *self.at(path) = Self::default());
    }

    pub fn member(&self, clean_name: &str) -> Option<&Self> {
        self.members.get(clean_name).or_else(|| self.members.get(OTHER_MEMBERS))
    }

    /// The one type that has had this look.
    fn tag(&self, look: Look) -> Result<Option<&str>> {
        let mut tags = self.tags.iter().filter(|(own, _)| *own == look).map(|(_, tag)| &**tag);
        match (tags.next(), tags.next()) {
            (Some(one), Some(other)) => Err(Error::Permanent(format!(
                "the source mixes the types {one} and {other} in it, and the lake can't tell them apart; to send text, \
                 declare it `string` in `columns`"
            ))),
            (only, _) => Ok(only),
        }
    }

    /// Gives a value from the lake the type that it had in the source.
    pub fn restore(&self, value: &mut AttributeValue) -> Result<()> {
        use AttributeValue::{B, Bool, Bs, L, M, N, Ns, S, Ss};
        let text = match &*value {
            B(bytes) => str::from_utf8(bytes.as_ref()).ok(),
            _ => value.as_s().ok().map(String::as_str),
        };
        if let Some(text) = text {
            *value = match self.tag(Look::of(text))? {
                Some("B") => BASE64_STANDARD.decode(text).map_or_else(|_| S(text.into()), |bytes| B(bytes.into())),
                Some("N") => N(text.into()),
                Some("BOOL") => Bool(text == "true"),
                Some("M" | "L" | "SS" | "NS" | "BS") => from_json(text.as_bytes()),
                _ => return Ok(()),
            };
        }
        let restore = |name: &str, value: &mut _| self.member(name).map_or(Ok(()), |shape| shape.restore(value));
        match value {
            M(members) => members.iter_mut().try_for_each(|(name, value)| restore(&clean_name(name), value))?,
            L(elements) if !elements.is_empty() => {
                elements.iter_mut().try_for_each(|element| restore(ELEMENT, element))?;
                let set = match self.tag(Look::Array)? {
                    Some("SS") => all(elements, AttributeValue::as_s).map(Ss),
                    Some("NS") => all(elements, AttributeValue::as_n).map(Ns),
                    Some("BS") => all(elements, AttributeValue::as_b).map(Bs),
                    _ => None,
                };
                set.into_iter().for_each(|set| *value = set);
            }
            _ => {}
        }
        Ok(())
    }
}

fn all<T: Clone>(values: &[AttributeValue], of: fn(&AttributeValue) -> Result<&T, &AttributeValue>) -> Option<Vec<T>> {
    values.iter().map(|value| of(value).ok().cloned()).collect()
}

/// Numbers keep every digit, as they wouldn't in a [`Value`].
fn from_json(json: &[u8]) -> AttributeValue {
    let text = |quoted: &[u8]| serde_json::from_slice::<String>(quoted).unwrap_or_default();
    let member = |(name, value): (&[u8], _)| (text(&[b"\"", name, b"\""].concat()), from_json(value));
    match json {
        [b'{', ..] => AttributeValue::M(json_members(json).map(member).collect()),
        [b'[', ..] => AttributeValue::L(json_elements(json).map(from_json).collect()),
        [b'"', ..] => AttributeValue::S(text(json)),
        b"true" | b"false" => AttributeValue::Bool(json == b"true"),
        b"null" => AttributeValue::Null(true),
        digits => AttributeValue::N(String::from_utf8_lossy(digits).into()),
    }
}
