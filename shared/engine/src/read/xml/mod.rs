//! XML. A first reading finds the document's shape. A second spells each row as a line of JSON, which is read as such.

mod events;
mod shape;

use std::sync::Arc;

use self::events::{Events, Visitor};
use self::shape::{NIL, Shapes, TOP};
use super::contents::Spool;
use super::input::produced;
use super::json::walk::write_str;
use super::source::{Known, Object, Opened};
use crate::options::{Format, Limits};
use crate::value::{Cells, Kind, Token};
use crate::{Error, Result};

pub(super) fn open<'a>(object: Object<'a>, contents: Spool, (habit, columns): Known) -> Opened<'a> {
    let (rules, mut notices) = (&object.plan.rules, Vec::new());
    let (mut survey, mut shapes) = (Events::open(&contents, rules)?, Shapes::new(rules.clone()));
    while survey.step(&mut shapes)? {}
    let row = shapes.row(&mut habit.row_tag, &mut notices)?;
    shapes.follow(row, columns, &mut String::new());
    let mut rows = Rows {
        elements: shapes.nodes.iter().map(|shape| Element { key: key(&shape.name), ..Element::default() }).collect(),
        value_key: key(if shapes.nodes[row].is_struct() {
            rules.read.value_tag.as_deref().unwrap_or("_VALUE")
        } else {
            "value"
        }),
        attribute_prefix: rules.read.attribute_prefix.clone().unwrap_or("_".into()),
        limits: rules.limits,
        shapes,
        row,
        open: vec![TOP],
        row_bytes: None,
    };
    let mut events = Events::open(&contents, rules)?;
    let lines = produced(move |out| {
        let has_more = events.step(&mut rows)?;
        out.append(&mut rows.elements[row].finished);
        Ok(has_more)
    });
    let mut rules = rules.for_spelled(Format::Json, Cells::StringsAreText);
    rules.read.skip = None;
    let mut reader = object.open_text(lines, &Arc::new(rules), (habit, columns))?;
    reader.findings.notices.extend(notices);
    Ok(reader)
}

/// The JSON so far at one path. An element never lies inside another of its path, so they can share buffers.
#[derive(Default)]
struct Element {
    key: Vec<u8>,
    /// Members, each followed by a comma.
    attributes: Vec<u8>,
    text: String,
    is_nil: bool,
    children: Vec<usize>,
    /// The values of those that have ended inside the open parent, each followed by a separator.
    finished: Vec<u8>,
}

struct Rows {
    shapes: Shapes,
    elements: Vec<Element>,
    row: usize,
    value_key: Vec<u8>,
    attribute_prefix: String,
    limits: Limits,
    open: Vec<usize>,
    /// `None` outside a row.
    row_bytes: Option<u64>,
}

impl Visitor for Rows {
    fn start(&mut self, name: &str) -> Result<()> {
        let node = self.shapes.child(self.open[self.open.len() - 1], name).expect("the survey saw the same bytes");
        self.open.push(node);
        if node == self.row {
            self.row_bytes = Some(0);
        }
        self.grow(name.len()).map(drop)
    }

    fn attribute(&mut self, name: &str, value: &str) -> Result<()> {
        let Some(node) = self.grow(name.len() + value.len())? else { return Ok(()) };
        let Element { attributes, is_nil, .. } = &mut self.elements[node];
        if name == NIL {
            *is_nil = matches!(value, "true" | "1");
        } else {
            write_str(&self.attribute_prefix, attributes);
            // The name joins the prefix's string, in place of the two quotes between them.
            attributes.pop();
            let quote = attributes.len();
            write_str(name, attributes);
            attributes.remove(quote);
            attributes.push(b':');
            write_str(value, attributes);
            attributes.push(b',');
        }
        Ok(())
    }

    fn text(&mut self, text: &str) -> Result<()> {
        let Some(node) = self.grow(text.len())? else { return Ok(()) };
        self.elements[node].text.push_str(text);
        if self.shapes.has_prose {
            let outer = self.open[..self.open.len() - 1].iter().skip_while(|&&outer| outer != self.row);
            for &outer in outer.filter(|&&outer| self.shapes.nodes[outer].is_prose) {
                self.elements[outer].text.push_str(text);
            }
        }
        Ok(())
    }

    fn end(&mut self) -> Result<()> {
        let Some(node) = self.open.pop().filter(|_| self.row_bytes.is_some()) else { return Ok(()) };
        let mut out = std::mem::take(&mut self.elements[node].finished);
        if node != self.row && out.is_empty() {
            self.elements[self.open[self.open.len() - 1]].children.push(node);
        }
        let Element { text, is_nil, attributes, children, .. } = &self.elements[node];
        if node != self.row && *is_nil && text.is_empty() && attributes.is_empty() && children.is_empty() {
            out.extend(b"null");
        } else if node == self.row || self.shapes.nodes[node].is_struct() {
            self.write_struct(node, &mut out);
        } else {
            write_str(unindented(text), &mut out);
        }
        out.push(if node == self.row { b'\n' } else { b',' });
        self.row_bytes.take_if(|_| node == self.row);
        let element = &mut self.elements[node];
        element.text.clear();
        (element.finished, element.is_nil) = (out, false);
        Ok(())
    }
}

impl Rows {
    /// Counts bytes towards the row, and returns the open element if it is in one.
    fn grow(&mut self, bytes: usize) -> Result<Option<usize>> {
        let Some(total) = &mut self.row_bytes else { return Ok(None) };
        *total += bytes as u64;
        if *total > self.limits.record_size.as_u64() {
            return Err(Error::BadObject(format!(
                "a `{}` element is longer than {}; set `read.row_tag`, or raise `limits.record_size`",
                self.shapes.nodes[self.row].name, self.limits.record_size
            )));
        }
        Ok(self.open.last().copied())
    }

    fn write_struct(&mut self, node: usize, out: &mut Vec<u8>) {
        out.push(b'{');
        out.append(&mut self.elements[node].attributes);
        let mut children = std::mem::take(&mut self.elements[node].children);
        for child in children.drain(..) {
            let (Element { key, finished, .. }, is_array) =
                (&mut self.elements[child], self.shapes.nodes[child].repeats);
            finished.pop();
            out.extend_from_slice(key);
            out.extend(is_array.then_some(b'['));
            out.append(finished);
            out.extend_from_slice(if is_array { b"]," } else { b"," });
        }
        let element = &mut self.elements[node];
        element.children = children;
        if !element.text.trim_ascii().is_empty() {
            out.extend_from_slice(&self.value_key);
            write_str(unindented(&element.text), out);
        }
        out.pop_if(|last| *last == b',');
        out.push(b'}');
    }
}

/// A number or a date on a line of its own is still one. Other text is kept as it is.
fn unindented(text: &str) -> &str {
    let is_typed = || !matches!(Token::of(text.trim_ascii(), Kind::Bare, false), Token::Text(_));
    if text.starts_with('\n') && is_typed() { text.trim_ascii() } else { text }
}

fn key(name: &str) -> Vec<u8> {
    format!("{}:", serde_json::Value::from(name)).into_bytes()
}
