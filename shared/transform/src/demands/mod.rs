//! What the steps ask of the reader, worked out from the last step back to the first.
//!
//! The reader can skip a column, read it straight into a type, or parse the JSON in it. Each step still does its own
//! work on whatever reaches it, so a demand that is dropped costs speed or a value's spelling, and never a row.

mod hint;

use std::collections::HashSet;

use inlay_engine::Rules;
use inlay_engine::schema::{ELEMENT, FieldPath};

pub use self::hint::Hint;
use crate::failure::{Failure, Result};
use crate::spelling::carrier_of;

/// A flattened name of this many words has 128 readings.
const MOST_WORDS: usize = 8;

/// The default asks for every column, as it is inferred.
#[derive(Debug, Default)]
pub struct Demands {
    wanted: Option<HashSet<String>>,
    unwanted: HashSet<String>,
    hints: Vec<(FieldPath, Hint)>,
    /// [`Hint::Kinds`] for every field.
    pub keeps_kinds: bool,
}

/// Whether one path is the other or lies inside it, or both may mean one column.
pub fn overlap(first: &FieldPath, second: &FieldPath) -> bool {
    first.0.starts_with(&second.0) || second.0.starts_with(&first.0) || first.flat_name() == second.flat_name()
}

fn is_inside(inner: &FieldPath, outer: &FieldPath) -> bool {
    inner.0.len() > outer.0.len() && inner.0.starts_with(&outer.0)
}

/// The top-level columns that a path may be found in.
fn columns_of(path: &FieldPath) -> [String; 2] {
    [path.0[0].clone(), path.flat_name()]
}

impl Demands {
    /// For rows that go several ways. A hint holds if each way gives it, or has no use for the column.
    pub fn of_all(ways: &[Self]) -> Self {
        let wanted = ways.iter().map(|way| way.wanted.clone()).collect::<Option<Vec<_>>>();
        let unwanted = ways.iter().flat_map(|way| &way.unwanted).filter(|name| ways.iter().all(|way| !way.wants(name)));
        let suits = |way: &Self, hinted: &(FieldPath, Hint)| {
            hinted.1.is_beside()
                || way.hints.contains(hinted)
                || !columns_of(&hinted.0).iter().any(|name| way.wants(name))
        };
        let hints = ways.iter().flat_map(|way| &way.hints).filter(|hinted| ways.iter().all(|way| suits(way, hinted)));
        Self {
            wanted: wanted.map(|each| each.into_iter().flatten().collect()),
            unwanted: unwanted.cloned().collect(),
            hints: hints.cloned().collect(),
            keeps_kinds: ways.iter().any(|way| way.keeps_kinds),
        }
    }

    fn wants(&self, name: &str) -> bool {
        self.wanted.as_ref().is_none_or(|wanted| wanted.contains(name)) && !self.unwanted.contains(name)
    }

    /// The step makes columns out of others whose names can't be known in advance.
    pub fn want_all(&mut self) {
        (self.wanted, self.unwanted) = Default::default();
    }

    /// The step looks at every value.
    pub fn read_all(&mut self) {
        self.want_all();
        self.hints.retain(|(_, hint)| hint.is_beside());
    }

    /// Asks for [`Hint::Spelling`] or [`Hint::Kinds`].
    pub fn beside(&mut self, path: &FieldPath, hint: Hint) {
        self.hints.push((path.clone(), hint));
    }

    /// The step makes text of the field, as it was written.
    pub fn as_written(&mut self, path: &FieldPath) {
        self.hint(path, Hint::AS_WRITTEN);
        self.beside(path, Hint::Spelling);
    }

    /// Each once.
    pub fn spelled(&self) -> impl Iterator<Item = &FieldPath> {
        let paths = self.hints.iter().filter(|(_, hint)| *hint == Hint::Spelling).map(|(path, _)| path);
        paths.collect::<indexmap::IndexSet<_>>().into_iter()
    }

    /// The fields that become text as written, with no step using them as anything else first.
    pub fn texts(&self) -> impl Iterator<Item = &FieldPath> {
        let is_spelled = |path: &&FieldPath| self.spelled().any(|spelled| spelled == *path);
        self.hints.iter().filter(|(_, hint)| *hint == Hint::AS_WRITTEN).map(|(path, _)| path).filter(is_spelled)
    }

    /// Starts afresh for a step that passes on only what it names, and returns what the later steps asked.
    pub fn only_named(&mut self) -> Self {
        std::mem::replace(self, Self { wanted: Some(HashSet::new()), keeps_kinds: self.keeps_kinds, ..Self::default() })
    }

    pub fn want(&mut self, path: &FieldPath) {
        for name in columns_of(path) {
            self.unwanted.remove(&name);
            self.wanted.as_mut().map(|wanted| wanted.insert(name));
        }
    }

    /// The step looks at these values, so it must see them as they are inferred.
    pub fn read(&mut self, path: &FieldPath) {
        self.want(path);
        self.overwrite(path);
    }

    /// What later steps ask of this path is no longer about the source.
    pub fn overwrite(&mut self, path: &FieldPath) {
        self.hints.retain(|(hinted, hint)| hint.is_beside() || !overlap(hinted, path));
    }

    pub fn discard(&mut self, path: &FieldPath) {
        self.overwrite(path);
        if let [name] = &path.0[..] {
            self.unwanted.insert(name.clone());
        }
    }

    /// Later hints about what lies inside unboxed text still hold.
    pub fn hint(&mut self, path: &FieldPath, hint: Hint) {
        self.want(path);
        self.hints.retain(|(hinted, later)| {
            later.is_beside() || !overlap(hinted, path) || (hint == Hint::Unbox && is_inside(hinted, path))
        });
        self.hints.push((path.clone(), hint));
    }

    /// The hints about what lies inside a path.
    pub fn inside(&self, path: &FieldPath) -> Self {
        let hints = self.hints.iter().filter(|(hinted, _)| is_inside(hinted, path));
        Self { hints: hints.cloned().collect(), ..Self::default() }
    }

    /// A name that must keep its text may be that of a flattened member: `a_b` asks the same of `a.b`.
    pub fn unflatten(&mut self, is_flattened: impl Fn(&[String]) -> bool) {
        let mut nested = Vec::new();
        for (path, hint) in self
            .hints
            .iter()
            .filter(|(path, hint)| path.0.len() == 1 && (*hint == Hint::AS_WRITTEN || hint.is_beside()))
        {
            let words: Vec<&str> = path.0[0].splitn(MOST_WORDS, '_').collect();
            // Each bit says whether one underscore stands for a dot.
            for dots in 1..1u32 << (words.len() - 1) {
                let mut segments = vec![words[0].to_owned()];
                for (at, word) in words[1..].iter().enumerate() {
                    match segments.last_mut().filter(|_| dots & (1 << at) == 0) {
                        Some(last) => *last += &format!("_{word}"),
                        None => segments.push((*word).to_owned()),
                    }
                }
                nested.extend(is_flattened(&segments).then_some((FieldPath(segments), hint.clone())));
            }
        }
        self.hints.extend(nested);
    }

    /// Takes over what `later` asks of `target`, whose values come unchanged from `source`.
    pub fn inherit(&mut self, later: &Self, source: &FieldPath, target: &FieldPath) {
        self.want(source);
        if source.arrays() == target.arrays() {
            self.hints.extend(later.moved(target, source));
        }
    }

    /// Follows values that a step moves from each source to its target.
    pub fn rename<'a>(&mut self, moves: impl Iterator<Item = (&'a FieldPath, &'a FieldPath)> + Clone) {
        let later = Self { hints: self.hints.clone(), ..Self::default() };
        moves.clone().flat_map(|(source, target)| [source, target]).for_each(|path| self.read(path));
        moves.for_each(|(source, target)| self.inherit(&later, source, target));
    }

    /// What later steps ask of `path` is asked of the elements of the array there.
    pub fn explode(&mut self, path: &FieldPath) {
        let later = Self { hints: self.hints.clone(), ..Self::default() };
        self.read(path);
        self.hints.extend(later.moved(path, &FieldPath([&path.0[..], &[ELEMENT.to_owned()]].concat())));
    }

    /// The hints at or under `from`, with `to` in its place.
    fn moved(&self, from: &FieldPath, to: &FieldPath) -> impl Iterator<Item = (FieldPath, Hint)> {
        self.hints.iter().filter_map(|(hinted, hint)| {
            Some((FieldPath([&to.0, hinted.0.strip_prefix(&from.0[..])?].concat()), hint.clone()))
        })
    }

    /// The reader must not reject a record for a value in a row that the step would have removed.
    pub fn may_remove_rows(&mut self) {
        self.hints.iter_mut().filter(|(_, hint)| hint.can_reject()).for_each(|(_, hint)| *hint = Hint::AS_WRITTEN);
    }

    pub fn impose(self, rules: &mut Rules) -> Result<()> {
        // A reader that skips columns by their own names would skip a mapped one.
        (rules.wanted, rules.unwanted) = (self.wanted.filter(|_| rules.read.key_mappings.is_empty()), self.unwanted);
        rules.keeps_kinds = self.keeps_kinds;
        for (path, hint) in &self.hints {
            match hint {
                Hint::Type(ty, format) => rules.declare(path, ty.clone(), format.clone()).map_err(Failure::new)?,
                Hint::Unbox => rules.unboxed.extend([path.to_string()]),
                Hint::Kinds if self.hints.contains(&(path.clone(), Hint::AS_JSON)) => {}
                Hint::Spelling | Hint::Kinds => {
                    rules.spelled.extend([path.to_string(), path.flat_name()]);
                    rules.wanted.iter_mut().for_each(|wanted| wanted.extend(carrier_of(path)));
                    rules.keeps_kinds |= *hint == Hint::Kinds;
                }
            }
        }
        Ok(())
    }
}
