//! Guesses how many distinct values a column chunk has, from a sample of all of it.

use std::hash::{BuildHasher, Hash};

use foldhash::quality::FixedState;

/// Takes the length of each part, and the value at a part and a row. Too few repeats to tell by give `usize::MAX`.
pub(super) fn estimate_distinct<V: Hash>(
    lengths: impl Iterator<Item = usize> + Clone,
    value: impl Fn(usize, usize) -> V,
) -> usize {
    // Fixed, so that the same rows always give the same file.
    let (hasher, total) = (FixedState::default(), lengths.clone().sum::<usize>());
    let stride = (total.isqrt() / 4).max(1);
    // At even steps, the sample could keep time with the values.
    let rows = (0..total / stride).map(|step| step * stride + hasher.hash_one(step) as usize % stride);
    let (mut rows, mut hashes, mut first) = (rows.peekable(), Vec::new(), 0);
    for (part, length) in lengths.enumerate() {
        while let Some(row) = rows.next_if(|&row| row < first + length) {
            hashes.push(hasher.hash_one(value(part, row - first)));
        }
        first += length;
    }
    let sampled = hashes.len();
    hashes.sort_unstable();
    hashes.dedup();
    // Two rows are equal about once in `distinct`, less the chance in `total` that they would have been one row.
    match sampled - hashes.len() {
        0..4 => usize::MAX,
        repeats => (1.0 / (2.0 * repeats as f64 / (sampled * sampled) as f64 + 1.0 / total as f64)) as usize,
    }
}
