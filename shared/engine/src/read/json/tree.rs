//! Sorts the values of a chunk's records by their path, checking the syntax on the way.
//!
//! Each path is a node with a list of cells. A cell's slot is its row, or inside an array its element number.
//! Records of one feed repeat their key order, so each node remembers which key followed it last time.

use std::borrow::Cow;

use fearless_simd::{Level, dispatch, prelude::*};
use foldhash::{HashMap, HashMapExt};

use super::lead::Lead;
use super::scan::{self, Scanned, Stop, expect, next_token, skip_space};
use crate::value::{Cell, Kind, Rules};

/// Takes the values of keys that got no node. As a link, it means "none".
const SPARE: usize = 0;
pub(super) const ROOT: usize = 1;

/// An object with more keys than this is keyed by data.
pub(super) const MOST_MEMBERS: usize = 1000;
const MOST_NODES: usize = 200_000;
const NO_SLOT: u32 = u32::MAX;

#[derive(Default)]
pub(super) struct Node<'a> {
    /// Without quotes or escapes.
    pub key: Cow<'a, [u8]>,
    /// Which use of the key within one object this is, from 1.
    pub occurrence: usize,
    pub cells: Vec<Cell>,
    pub slots: Vec<u32>,
    pub members: Vec<usize>,
    /// Some keys got no node.
    pub overflowed: bool,
    pub element: usize,
    /// For each array, the number of elements up to its end.
    pub array_ends: Vec<u32>,
    lead: Lead<'a>,
    last_slot: u32,
    first_member: usize,
    next_member: usize,
    /// The key that followed it before that one, as it does where the next key is optional.
    former_next_member: usize,
    repeat: usize,
}

pub(super) struct Tree<'a> {
    pub text: &'a [u8],
    pub nodes: Vec<Node<'a>>,
    by_key: HashMap<(usize, Cow<'a, [u8]>), usize>,
    deepest: usize,
    most_columns: usize,
}

impl<'a> Tree<'a> {
    pub fn new(text: &'a [u8], rules: &Rules) -> Self {
        let (deepest, most_columns) = (rules.limits.nesting, rules.limits.columns);
        let mut tree = Self { text, nodes: Vec::new(), by_key: HashMap::new(), deepest, most_columns };
        tree.clear();
        tree
    }

    pub fn clear(&mut self) {
        self.nodes.clear();
        self.by_key.clear();
        self.add_node();
        self.add_node();
    }

    pub fn add_node(&mut self) -> usize {
        self.nodes.push(Node { last_slot: NO_SLOT, ..Node::default() });
        self.nodes.len() - 1
    }

    /// A record that isn't an object becomes the member `value`.
    pub fn record(&mut self, start: usize, row: u32) -> Scanned {
        if self.text[start] == b'{' {
            return dispatch!(Level::new(), simd => self.object(simd, ROOT, start, row, 1));
        }
        let member = self.find_member(ROOT, b"value".into(), row);
        self.value(member, start, row, 1)
    }

    /// Checks a value's syntax and keeps nothing.
    pub fn skip(&mut self, start: usize) -> Scanned {
        self.value(SPARE, start, 0, 0)
    }

    pub fn value(&mut self, node: usize, at: usize, slot: u32, depth: usize) -> Scanned {
        dispatch!(Level::new(), simd => self.value_with(simd, self.text, node, at, slot, depth))
    }

    #[inline(always)]
    fn value_with<S: Simd>(
        &mut self,
        simd: S,
        text: &[u8],
        node: usize,
        at: usize,
        slot: u32,
        depth: usize,
    ) -> Scanned {
        let (byte, start) = next_token(text, at)?;
        let whole = |end, kind| (end, Cell::new(start, end, kind));
        let (end, cell) = match byte {
            b'"' => {
                let (end, escaped) = scan::string_with(simd, text, start)?;
                (end, Cell::new(start + 1, end - 1, if escaped { Kind::EscapedString } else { Kind::String }))
            }
            b'-' | b'0'..=b'9' => whole(scan::number(text, start)?, Kind::Number),
            b'{' => whole(self.object(simd, node, start, slot, depth + 1)?, Kind::Object),
            b'[' => whole(self.array(simd, node, start, depth + 1)?, Kind::Array),
            b't' | b'f' => whole(scan::truth(text, start)?, Kind::Boolean),
            b'n' => return scan::literal(text, start, b"null"),
            _ => return Err(Stop::Malformed),
        };
        let node = &mut self.nodes[node];
        node.cells.push(cell);
        node.slots.push(slot);
        Ok(end)
    }

    #[inline(never)]
    fn object<S: Simd>(&mut self, simd: S, node: usize, start: usize, slot: u32, depth: usize) -> Scanned {
        simd.vectorize(
            #[inline(always)]
            || self.members(simd, node, start, slot, depth),
        )
    }

    #[inline(always)]
    fn members<S: Simd>(&mut self, simd: S, node: usize, start: usize, slot: u32, depth: usize) -> Scanned {
        if depth > self.deepest {
            return Err(Stop::TooDeep);
        }
        let text = self.text;
        if let (b'}', end) = next_token(text, start + 1)? {
            return Ok(end + 1);
        }
        let (mut previous, mut member, mut at) = (SPARE, self.nodes[node].first_member, start + 1);
        loop {
            if let Some(value) = self.nodes[member].take_lead(simd, text, at, slot) {
                at = value;
            } else {
                std::hint::cold_path();
                let former = self.nodes[previous].former_next_member;
                let guess = self.nodes[former].take_lead(simd, text, at, slot).map(|value| (former, value));
                (member, at) = self.unpredicted_member(node, previous, guess, at, slot)?;
            }
            let end = self.value_with(simd, text, member, at, slot, depth)?;
            match next_token(text, end)? {
                (b',', comma) => at = comma + 1,
                (b'}', end) => return Ok(end + 1),
                _ => return Err(Stop::Malformed),
            }
            (previous, member) = (member, self.nodes[member].next_member);
        }
    }

    /// Returns the member and where its value starts, which `guess` may hold already, and predicts it next time.
    #[inline(never)]
    fn unpredicted_member(
        &mut self,
        node: usize,
        previous: usize,
        guess: Option<(usize, usize)>,
        at: usize,
        slot: u32,
    ) -> Scanned<(usize, usize)> {
        let (member, end) = guess.map_or_else(|| self.look_up_member(node, at, slot), Ok)?;
        // A repeated key is found from its first use, or it would take that use's values.
        if self.nodes[member].occurrence == 1 {
            match previous {
                SPARE => self.nodes[node].first_member = member,
                _ => {
                    let previous = &mut self.nodes[previous];
                    previous.former_next_member = std::mem::replace(&mut previous.next_member, member);
                }
            }
        }
        Ok((member, end))
    }

    fn look_up_member(&mut self, parent: usize, at: usize, slot: u32) -> Scanned<(usize, usize)> {
        let text = self.text;
        let key_start = expect(text, at, b'"')? - 1;
        let (key_end, has_escapes) = scan::string(text, key_start)?;
        let value = skip_space(text, expect(text, key_end, b':')?);
        let mut key = Cow::Borrowed(&text[key_start + 1..key_end - 1]);
        if has_escapes {
            let mut unescaped = Vec::new();
            super::write_unescaped(&key, &mut unescaped);
            key = unescaped.into();
        }
        let member = self.find_member(parent, key, slot);
        if member != SPARE {
            self.nodes[member].lead = Lead::of(&text[at..value]);
        }
        Ok((member, value))
    }

    fn find_member(&mut self, parent: usize, key: Cow<'a, [u8]>, slot: u32) -> usize {
        let place = (parent, key);
        let (mut earlier, mut member) = (SPARE, self.by_key.get(&place).copied().unwrap_or(SPARE));
        let siblings = self.nodes[parent].members.len();
        let most = if parent == ROOT { self.most_columns } else { MOST_MEMBERS };
        while member != SPARE && self.nodes[member].last_slot == slot && !self.nodes[parent].overflowed {
            (earlier, member) = (member, self.nodes[member].repeat);
        }
        if member == SPARE {
            if parent == SPARE || siblings > most || self.nodes.len() > MOST_NODES {
                self.nodes[parent].overflowed = true;
                return SPARE;
            }
            member = self.add_node();
            let occurrence = self.nodes[earlier].occurrence + 1;
            (self.nodes[member].key, self.nodes[member].occurrence) = (place.1.clone(), occurrence);
            self.nodes[parent].members.push(member);
            match earlier {
                SPARE => drop(self.by_key.insert(place, member)),
                _ => self.nodes[earlier].repeat = member,
            }
        }
        self.nodes[member].last_slot = slot;
        member
    }

    #[inline(never)]
    fn array<S: Simd>(&mut self, simd: S, node: usize, start: usize, depth: usize) -> Scanned {
        simd.vectorize(
            #[inline(always)]
            || self.elements(simd, node, start, depth),
        )
    }

    #[inline(always)]
    fn elements<S: Simd>(&mut self, simd: S, node: usize, start: usize, depth: usize) -> Scanned {
        if depth > self.deepest {
            return Err(Stop::TooDeep);
        }
        if self.nodes[node].element == SPARE && node != SPARE {
            self.nodes[node].element = self.add_node();
        }
        let element = self.nodes[node].element;
        let mut count = self.nodes[node].array_ends.last().copied().unwrap_or(0);
        let (mut byte, mut at) = next_token(self.text, start + 1)?;
        if byte != b']' {
            loop {
                at = self.value_with(simd, self.text, element, at, count, depth)?;
                count += 1;
                (byte, at) = next_token(self.text, at)?;
                match byte {
                    b',' => at += 1,
                    b']' => break,
                    _ => return Err(Stop::Malformed),
                }
            }
        }
        self.nodes[node].array_ends.push(count);
        Ok(at + 1)
    }

    /// Reads an object's values into one node, whatever their keys, and appends the keys' cells.
    pub fn entries(&mut self, object: Cell, values: usize, keys: &mut Vec<Cell>) -> Scanned<()> {
        let text = self.text;
        let (mut byte, mut at) = next_token(text, object.start as usize + 1)?;
        while byte != b'}' {
            let start = expect(text, at + usize::from(byte == b','), b'"')?;
            let (end, escaped) = scan::string(text, start - 1)?;
            at = self.value(values, expect(text, end, b':')?, keys.len() as u32, 0)?;
            keys.push(Cell::new(start, end - 1, if escaped { Kind::EscapedString } else { Kind::String }));
            (byte, at) = next_token(text, at)?;
        }
        Ok(())
    }

    /// One node with the values of several that never share a slot.
    pub fn merge(&mut self, nodes: &[usize]) -> Scanned<usize> {
        let values = nodes.iter().flat_map(|&node| self.nodes[node].slots.iter().zip(&self.nodes[node].cells));
        let mut starts: Vec<_> =
            values.map(|(&slot, cell)| (slot, cell.start as usize - usize::from(cell.is_json_string()))).collect();
        starts.sort_unstable();
        let merged = self.add_node();
        starts.into_iter().try_for_each(|(slot, start)| self.value(merged, start, slot, 0).map(drop))?;
        Ok(merged)
    }
}

impl Node<'_> {
    /// Where the value starts, if this member comes next and the object hasn't had it yet.
    #[inline(always)]
    fn take_lead<S: Simd>(&mut self, simd: S, text: &[u8], at: usize, slot: u32) -> Option<usize> {
        let value = self.lead.end(simd, text, at).filter(|_| self.last_slot != slot)?;
        self.last_slot = slot;
        Some(value)
    }
}
