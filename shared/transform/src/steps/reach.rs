//! Finds every value that a masked path may mean, whatever the shape of its record and the spelling of its name.

use std::collections::BTreeSet;

use inlay_engine::schema::{ELEMENT, FieldPath};

use crate::failure::{Failure, Result};
use crate::tree::{Layer, Node};

/// What lies deeper is hidden whole, since JSON text may nest without end.
const DEEPEST: usize = 64;
/// A larger number, as in `sales_2024`, is part of a name, unless there are that many columns.
const LARGEST_SUFFIX: usize = 99;

pub struct Reach<'a> {
    path: &'a FieldPath,
    /// All the masked paths. A twin that is among them is left to its own rule.
    masked: &'a [&'a FieldPath],
    hide: &'a dyn Fn(&Node) -> Result<Node>,
    /// The names on the way to the current node.
    trail: Vec<String>,
    twins: BTreeSet<String>,
}

/// Whether `name` is `base`, or what a second column of that name becomes: `base_2`, `base_3`, `base_2_2`.
fn is_twin(name: &str, base: &str, siblings: usize) -> bool {
    let is_count = |suffix: &str| {
        !suffix.starts_with('0')
            && suffix.parse().is_ok_and(|count| (2..=LARGEST_SUFFIX.max(siblings)).contains(&count))
    };
    let suffixes = name.strip_prefix(base).and_then(|rest| rest.strip_prefix('_'));
    name == base || suffixes.is_some_and(|suffixes| suffixes.split('_').all(is_count))
}

fn names(path: &[String]) -> impl Iterator<Item = &String> {
    path.iter().filter(|segment| *segment != ELEMENT)
}

impl<'a> Reach<'a> {
    pub fn new(path: &'a FieldPath, masked: &'a [&'a FieldPath], hide: &'a dyn Fn(&Node) -> Result<Node>) -> Self {
        Self { path, masked, hide, trail: Vec::new(), twins: BTreeSet::new() }
    }

    /// Returns the fields that were hidden under another name than the path's.
    pub fn hide_in(mut self, columns: &mut [Node]) -> Result<BTreeSet<String>> {
        let path = self.path;
        self.members(columns, &path.0, 0)?;
        if path.0.len() > 1 && path.arrays() == 0 {
            self.members(columns, &[path.flat_name()], 0)?;
        }
        Ok(self.twins)
    }

    /// Says whether any has changed.
    fn members(&mut self, members: &mut [Node], rest: &[String], depth: usize) -> Result<bool> {
        let Some(at) = rest.iter().position(|segment| segment != ELEMENT) else { return Ok(false) };
        let (siblings, mut has_changed) = (members.len(), false);
        for member in members.iter_mut().filter(|member| is_twin(member.name(), &rest[at], siblings)) {
            self.trail.push(member.name().to_owned());
            if let Some(hidden) = self.node(member, &rest[at + 1..], depth + 1)? {
                (*member, has_changed) = (hidden.named(member.name()), true);
            }
            self.trail.pop();
        }
        Ok(has_changed)
    }

    /// `None` if it holds nothing to hide.
    fn node(&mut self, node: &Node, rest: &[String], depth: usize) -> Result<Option<Node>> {
        let is_last = names(rest).next().is_none();
        if is_last && !names(&self.path.0).eq(&self.trail) {
            let flat = self.trail.join("_");
            let is_own = |other: &FieldPath| names(&other.0).eq(&self.trail);
            if self.masked.iter().any(|other| is_own(other)) {
                return Ok(None);
            }
            self.twins.extend((flat != self.path.flat_name()).then(|| self.trail.join(".")));
        }
        if rest.is_empty() || depth > DEEPEST {
            return (self.hide)(node).map(Some);
        }
        match Layer::open(node)? {
            Some((layer, _)) if layer.is_struct() && is_last => (self.hide)(node).map(Some),
            Some(opened) => self.container(node.name(), opened, rest, depth),
            None if node.is_untyped() => Ok(None),
            None => {
                // Where an array was expected, a lone value stands for its one element.
                let lone = is_last.then(|| (self.hide)(node)).transpose()?;
                self.json(node, lone, rest, depth)
            }
        }
    }

    /// Looks into the arrays and objects of a column that is text because it mixes kinds.
    fn json(&mut self, node: &Node, mut hidden: Option<Node>, rest: &[String], depth: usize) -> Result<Option<Node>> {
        for opener in ['[', '{'] {
            let nested = node.nested_values(opener)?;
            let edited = match Layer::open(&nested)? {
                Some((Layer { keys: Some(_), .. }, _)) => Some((self.hide)(&nested)?),
                Some(opened) => self.container(node.name(), opened, rest, depth)?,
                None => None,
            };
            if let Some(edited) = edited {
                hidden = Some(hidden.as_ref().unwrap_or(node).with_nested_values(edited)?);
            }
        }
        Ok(hidden)
    }

    fn container(
        &mut self,
        name: &str,
        (layer, mut contents): (Layer, Vec<Node>),
        rest: &[String],
        depth: usize,
    ) -> Result<Option<Node>> {
        if layer.is_struct() {
            let has_changed = self.members(&mut contents, rest, depth)?;
            return has_changed.then(|| layer.close(name, contents)).transpose();
        }
        let inside = match rest.split_first() {
            Some((first, inside)) if first == ELEMENT => inside,
            _ if layer.keys.is_some() => {
                return Err(Failure::new(format!("`{name}` is a map, so only `[]` can follow it")));
            }
            _ => rest,
        };
        let Some(values) = contents.first() else { return Ok(None) };
        self.node(values, inside, depth + 1)?.map(|hidden| layer.close(name, vec![hidden])).transpose()
    }
}
