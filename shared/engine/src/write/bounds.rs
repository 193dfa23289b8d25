//! The least and the greatest of a column chunk's byte strings, as its statistics hold them.

use arrow::array::{Array, BinaryArray};
use fearless_simd::{Level, dispatch, prelude::*, u8x32};
use parquet::data_type::ByteArray;
use parquet::file::statistics::{Statistics, ValueStatistics};

/// Longer bounds are shortened, to keep footers small.
const LONGEST_BOUND: usize = 64;

pub(super) type Bounds<'a> = (&'a [u8], &'a [u8]);

pub(super) fn of_parts(parts: &[BinaryArray]) -> Option<Bounds<'_>> {
    // Starting from both ends, sorted values never move a bound.
    let mut filled = parts.iter().filter(|part| !part.is_empty());
    let first = filled.clone().next()?.value(0);
    let last = filled.next_back().map(|part| part.value(part.len() - 1))?;
    let bounds = (first.min(last), first.max(last));
    Some(parts.iter().fold(bounds, |bounds, part| dispatch!(Level::new(), simd => widen(simd, bounds, part))))
}

#[inline(always)]
fn widen<'a, S: Simd>(simd: S, (mut least, mut most): Bounds<'a>, part: &'a BinaryArray) -> Bounds<'a> {
    let (data, mut low, mut high) = (part.value_data(), head(simd, least), head(simd, most));
    for &[start, end] in part.value_offsets().array_windows() {
        let (start, end) = (start as u32 as usize, end as u32 as usize);
        if let Some(bytes) = data.get(start..start + 32) {
            let (bytes, own) = (u8x32::from_slice(simd, bytes), (1 << (end - start).min(32)) - 1);
            if is_before(low, bytes, own) & is_before(bytes, high, own) {
                continue;
            }
        }
        std::hint::cold_path();
        let value = &data[start..end];
        if value < least {
            (least, low) = (value, head(simd, value));
        } else if value > most {
            (most, high) = (value, head(simd, value));
        }
    }
    (least, most)
}

#[inline(always)]
fn head<S: Simd>(simd: S, value: &[u8]) -> u8x32<S> {
    u8x32::from_fn(simd, |at| value.get(at).copied().unwrap_or(0))
}

/// Whether the first byte that differs is among the `wanted`, and is smaller in `one`.
#[inline(always)]
fn is_before<S: Simd>(one: u8x32<S>, other: u8x32<S>, wanted: u64) -> bool {
    let differing = !one.simd_eq(other).to_bitmask();
    differing & differing.wrapping_neg() & wanted & one.simd_lt(other).to_bitmask() != 0
}

pub(super) fn statistics(bounds: Option<Bounds>, nulls: u64) -> Statistics {
    let Some((least, most)) = bounds else { return Statistics::ByteArray(bounded(None, nulls)) };
    // Cutting before an ASCII byte keeps text valid, and raising one keeps it valid too.
    let cut = |value: &[u8]| value.iter().take(LONGEST_BOUND).rposition(|&byte| byte < 0x7f);
    let (least_exact, most_exact) = (least.len() <= LONGEST_BOUND, most.len() <= LONGEST_BOUND);
    let least = if least_exact { least } else { &least[..cut(least).unwrap_or(0)] };
    let most = if most_exact {
        Some(most.to_vec())
    } else {
        cut(most).map(|last| [&most[..last], &[most[last] + 1]].concat())
    };
    let bounds = most.map(|most| (ByteArray::from(least.to_vec()), ByteArray::from(most)));
    let is_bounded = bounds.is_some();
    Statistics::ByteArray(
        bounded(bounds, nulls).with_min_is_exact(least_exact && is_bounded).with_max_is_exact(most_exact),
    )
}

pub(super) fn bounded<T>(bounds: Option<(T, T)>, nulls: u64) -> ValueStatistics<T> {
    let (least, most) = bounds.unzip();
    ValueStatistics::new(least, most, None, Some(nulls), false)
}
