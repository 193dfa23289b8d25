//! A hash table from short values to their dictionary indices, kept sparse so that the first probe nearly always decides.

use std::hash::{BuildHasher, Hasher};

pub(super) const UNKNOWN: u32 = u32::MAX;

/// A number's bits, or a text padded with zeros, with its length in the last byte.
type Key<const WORDS: usize> = [u64; WORDS];

pub(super) struct Indices<const WORDS: usize> {
    /// Each index is stored plus one, so that a new table is all zeros.
    slots: Vec<u32>,
    /// By stored index. Kept apart from the slots, most of which are empty, they take less of the cache.
    keys: Vec<Key<WORDS>>,
    used: usize,
    hasher: foldhash::fast::RandomState,
}

impl<const WORDS: usize> Indices<WORDS> {
    pub fn new(values: usize) -> Self {
        Self {
            slots: vec![0; (4 * values).max(16).next_power_of_two()],
            keys: vec![[0; WORDS]],
            used: 0,
            hasher: Default::default(),
        }
    }

    #[inline(always)]
    fn hash(&self, key: Key<WORDS>) -> usize {
        let mut hasher = self.hasher.build_hasher();
        key.into_iter().for_each(|word| hasher.write_u64(word));
        hasher.finish() as usize
    }

    /// The index of each key that one probe finds, and `UNKNOWN` for the others.
    #[inline(always)]
    pub fn guess(&self, keys: impl Iterator<Item = Key<WORDS>>, indices: &mut [u32]) {
        let (slots, known, Some(mask)) = (&self.slots[..], &self.keys[..], self.slots.len().checked_sub(1)) else {
            return;
        };
        for (index, key) in indices.iter_mut().zip(keys) {
            let stored = slots[self.hash(key) & mask];
            *index = (stored * u32::from(is_same(&known[stored as usize], &key))).wrapping_sub(1);
        }
    }

    #[inline(always)]
    pub fn find(&mut self, key: Key<WORDS>, add: impl FnOnce() -> u32) -> u32 {
        let at = self.position(key);
        if let Some(index) = self.slots[at].checked_sub(1) {
            return index;
        }
        let index = add();
        self.keys.resize(index as usize + 2, key);
        (self.slots[at], self.used) = (index + 1, self.used + 1);
        if self.used * 4 > self.slots.len() {
            self.grow();
        }
        index
    }

    #[inline(always)]
    fn position(&self, key: Key<WORDS>) -> usize {
        let mask = self.slots.len() - 1;
        let mut at = self.hash(key) & mask;
        while self.slots[at] != 0 && !is_same(&self.keys[self.slots[at] as usize], &key) {
            at = (at + 1) & mask;
        }
        at
    }

    #[inline(never)]
    fn grow(&mut self) {
        let larger = vec![0; self.slots.len() * 4];
        for stored in std::mem::replace(&mut self.slots, larger).into_iter().filter(|&stored| stored != 0) {
            let at = self.position(self.keys[stored as usize]);
            self.slots[at] = stored;
        }
    }
}

/// Word by word, since comparing them as bytes would wait for them to reach memory.
#[inline(always)]
fn is_same<const WORDS: usize>(one: &Key<WORDS>, other: &Key<WORDS>) -> bool {
    one.iter().zip(other).fold(0, |differences, (one, other)| differences | (one ^ other)) == 0
}

/// A value that is too long gets a key that no shorter one has.
#[inline(always)]
pub(super) fn key_of<const WORDS: usize>(data: &[u8], [start, end]: [i32; 2]) -> Key<WORDS> {
    /// From index `64 - n`, a mask for the first `n` bytes.
    const MASKS: [[u8; 64]; 2] = [[0xff; 64], [0; 64]];
    let (start, length) = (start as u32 as usize, ((end - start) as usize).min(8 * WORDS));
    let mut words = [0u64; WORDS];
    match data.get(start..start + 8 * WORDS) {
        Some(bytes) => bytemuck::cast_slice_mut(&mut words).copy_from_slice(bytes),
        None => words = padded(&data[start..]),
    }
    for (word, mask) in words.iter_mut().zip(MASKS.as_flattened()[64 - length..].as_chunks().0) {
        *word &= u64::from_ne_bytes(*mask);
    }
    words[WORDS - 1] |= ((length as u64) << 56).to_le();
    words
}

#[cold]
fn padded<const WORDS: usize>(rest: &[u8]) -> Key<WORDS> {
    let mut words = [0; WORDS];
    bytemuck::cast_slice_mut(&mut words)[..rest.len()].copy_from_slice(rest);
    words
}
