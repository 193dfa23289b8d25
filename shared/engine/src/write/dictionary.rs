//! Replaces a column chunk's values with indices into a list of the distinct ones, where that makes it smaller.

use arrow::array::{Array, BinaryArray};
use fearless_simd::{Level, dispatch};

use super::estimate::estimate_distinct;
use super::indices::{Indices, UNKNOWN, key_of};

/// Keeps an index within the widths that `rle` packs.
const MOST_ENTRIES: usize = 1 << 18;
/// Past this, a hash table leaves the cache, and the indices are nearly as long as compressed values.
const MOST_HASHED: usize = 1 << 16;
const MOST_BYTES: usize = 2 << 20;
/// Enough values to tell whether repeats are worth looking for.
const TRIAL: usize = 4096;
const BLOCK: usize = 64;

pub(super) struct Dictionary<T> {
    pub entries: Vec<T>,
    pub indices: Vec<u32>,
    total: usize,
    most_entries: usize,
    /// The values are known to come round again, however few repeats the first of them show.
    recur: bool,
}

impl<T> Dictionary<T> {
    fn new(total: usize, most_entries: usize) -> Self {
        Self {
            entries: Vec::new(),
            indices: Vec::with_capacity(total),
            total,
            most_entries: most_entries.min(total * 2 / 3),
            recur: false,
        }
    }

    /// Among `n` values drawn from `k`, about `n * n / 2k` are repeats. So few repeats early on mean a large `k`, unless
    /// the values come in turn.
    fn is_promising(&mut self, estimate_distinct: impl Fn() -> usize) -> bool {
        let (seen, distinct) = (self.indices.len(), self.entries.len());
        let repeats = seen - distinct;
        let hardly_repeats = seen >= TRIAL && repeats * 8 < seen && seen * seen > 2 * repeats * self.most_entries;
        (!hardly_repeats || self.recurs(estimate_distinct)) && distinct <= self.most_entries
    }

    fn recurs(&mut self, estimate_distinct: impl Fn() -> usize) -> bool {
        self.recur = self.recur || estimate_distinct() <= (self.total / 3).min(MOST_HASHED);
        self.recur
    }

    /// Takes `count` values, and stops once the dictionary no longer pays.
    ///
    /// `guess` gives a block's indices with no branch, so that their loads overlap. It may leave any of them `UNKNOWN`,
    /// for `find` to look up or add.
    #[inline(always)]
    fn extend<K>(
        &mut self,
        count: usize,
        (known, estimate_distinct): (&mut K, &dyn Fn() -> usize),
        guess: impl Fn(&K, usize, &mut [u32]),
        mut find: impl FnMut(&mut K, usize, &mut Vec<T>) -> u32,
    ) -> Option<()> {
        dispatch!(Level::new(), _ => {
            let mut block = [0; BLOCK];
            for first in (0..count).step_by(BLOCK) {
                let length = BLOCK.min(count - first);
                guess(known, first, &mut block[..length]);
                let unknown = block.iter().enumerate().map(|(at, &index)| u64::from(index == UNKNOWN) << at);
                let mut unknown = unknown.fold(0, |all, bit| all | bit) & (u64::MAX >> (BLOCK - length));
                while unknown != 0 {
                    let at = unknown.trailing_zeros() as usize;
                    block[at] = find(known, first + at, &mut self.entries);
                    unknown &= unknown - 1;
                }
                self.indices.extend_from_slice(&block[..length]);
                self.is_promising(estimate_distinct).then_some(())?;
            }
            Some(())
        })
    }
}

#[inline(always)]
fn add<T>(entries: &mut Vec<T>, entry: T) -> u32 {
    entries.push(entry);
    entries.len() as u32 - 1
}

/// `bits` tells values apart. With a narrow `range` of them, it also finds each one's index without hashing.
pub(super) fn of_numbers<T: Copy>(
    parts: &[&[T]],
    bits: impl Fn(T) -> u64,
    (least, most): (T, T),
) -> Option<Dictionary<T>> {
    let total = parts.iter().map(|part| part.len()).sum();
    let mut dictionary = Dictionary::new(total, MOST_ENTRIES);
    let (least, span) = (bits(least), bits(most).wrapping_sub(bits(least)));
    let estimate = || estimate_distinct(parts.iter().map(|part| part.len()), |part, row| bits(parts[part][row]));
    dictionary.recur = span < total as u64 / 4;
    // Keys that count up bring new values to the end, and compress well as they are. But the times of a series start
    // again with each thing that is measured.
    let first = &parts.first()?[..parts[0].len().min(1024)];
    let rises = || first.windows(2).filter(|pair| bits(pair[0]) != bits(pair[1])).count();
    if total > TRIAL && first.is_sorted_by_key(|&value| bits(value)) && rises() * 8 > first.len() {
        dictionary.recurs(estimate).then_some(())?;
    }
    if span < MOST_ENTRIES.min(4 * total) as u64 {
        let (mut by_offset, offset) =
            (vec![UNKNOWN; span as usize + 1], |value| bits(value).wrapping_sub(least) as usize);
        for part in parts {
            dictionary.extend(
                part.len(),
                (&mut by_offset, &estimate),
                #[inline(always)]
                |by_offset, first, block| {
                    block.iter_mut().zip(&part[first..]).for_each(|(index, &value)| *index = by_offset[offset(value)]);
                },
                #[inline(always)]
                |by_offset, row, entries| {
                    let index = &mut by_offset[offset(part[row])];
                    if *index == UNKNOWN {
                        *index = add(entries, part[row]);
                    }
                    *index
                },
            )?;
        }
        return Some(dictionary);
    }
    dictionary.most_entries = dictionary.most_entries.min(MOST_HASHED);
    let mut table = Indices::new(total.min(TRIAL));
    for part in parts {
        dictionary.extend(
            part.len(),
            (&mut table, &estimate),
            #[inline(always)]
            |table, first, block| table.guess(part[first..].iter().map(|&value| [bits(value)]), block),
            #[inline(always)]
            |table, row, entries| table.find([bits(part[row])], || add(entries, part[row])),
        )?;
    }
    Some(dictionary)
}

pub(super) fn of_bytes(parts: &[BinaryArray]) -> Option<Dictionary<&[u8]>> {
    let sample = parts.iter().flat_map(|part| part.value_offsets().windows(2)).take(256);
    match sample.map(|ends| ends[1] - ends[0]).max()? {
        0..8 => with_keys_of::<1>(parts),
        8..16 => with_keys_of::<2>(parts),
        16..32 => with_keys_of::<4>(parts),
        _ => with_keys_of::<6>(parts),
    }
}

/// A value shorter than `WORDS` words is its own key, so that finding it takes no call and no branch on its length.
fn with_keys_of<const WORDS: usize>(parts: &[BinaryArray]) -> Option<Dictionary<&[u8]>> {
    let total: usize = parts.iter().map(Array::len).sum();
    let mut dictionary: Dictionary<&[u8]> = Dictionary::new(total, MOST_ENTRIES);
    let mut short = Indices::<WORDS>::new(total.min(TRIAL));
    let mut long = foldhash::HashMap::<&[u8], u32>::default();
    let mut size = 0;
    let estimate = || estimate_distinct(parts.iter().map(Array::len), |part, row| parts[part].value(row));
    for part in parts {
        let (data, offsets, known) = (part.value_data(), part.value_offsets(), dictionary.entries.len());
        dictionary.extend(
            part.len(),
            (&mut short, &estimate),
            #[inline(always)]
            |short, first, block| short.guess(offsets[first..].array_windows().map(|&ends| key_of(data, ends)), block),
            #[inline(always)]
            |short, row, entries| match part.value(row) {
                value if value.len() < 8 * WORDS => {
                    short.find(key_of(data, [offsets[row], offsets[row + 1]]), || add(entries, value))
                }
                value => *long.entry(value).or_insert_with(|| add(entries, value)),
            },
        )?;
        size += dictionary.entries[known..].iter().map(|entry| entry.len()).sum::<usize>();
        (size <= MOST_BYTES).then_some(())?;
    }
    Some(dictionary)
}
