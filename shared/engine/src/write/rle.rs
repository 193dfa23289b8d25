//! Parquet's hybrid of run lengths and bit packing, for levels and dictionary indices.

use crate::varint::write_unsigned;

pub(super) fn bit_width(largest: usize) -> usize {
    (usize::BITS - largest.leading_zeros()) as usize
}

pub(super) fn write_run(value: u32, length: usize, width: usize, out: &mut Vec<u8>) {
    write_unsigned((length as u128) << 1, out);
    out.extend_from_slice(&value.to_le_bytes()[..width.div_ceil(8)]);
}

/// Runs are only looked for in whole groups of eight, which is how packed values must come anyway.
pub(super) fn encode<T: Copy + Eq + Default + Into<u32>>(values: &[T], width: usize, out: &mut Vec<u8>) {
    let shortest_run = 6usize.div_ceil(width.max(1)) * 8;
    let (mut packed_from, mut at) = (0, 0);
    while let Some(group) = values[at..].first_chunk::<8>() {
        let same = |group: &[T; 8], value: T| group.iter().fold(true, |all, &other| all & (other == value));
        let first = group[0];
        if !same(group, first) {
            at += 8;
            continue;
        }
        let whole = 8 * values[at..].as_chunks::<8>().0.iter().take_while(|group| same(group, first)).count();
        let length = whole + values[at + whole..].iter().take_while(|&&value| value == first).count();
        if length < shortest_run {
            at += whole;
            continue;
        }
        write_packed(&values[packed_from..at], width, out);
        write_run(first.into(), length, width, out);
        at += length;
        packed_from = at;
    }
    write_packed(&values[packed_from..], width, out);
}

/// DuckDB unpacks slowly from where a batch of its rows starts to the end of that run, so runs are kept short.
fn write_packed<T: Copy + Default + Into<u32>>(values: &[T], width: usize, out: &mut Vec<u8>) {
    values.chunks(256).for_each(|run| write_packed_run(run, width, out));
}

fn write_packed_run<T: Copy + Default + Into<u32>>(values: &[T], width: usize, out: &mut Vec<u8>) {
    write_unsigned((values.len().div_ceil(8) as u128) << 1 | 1, out);
    let (groups, rest) = values.as_chunks::<8>();
    let mut padded = [T::default(); 8];
    padded[..rest.len()].copy_from_slice(rest);
    for groups in [groups, &[padded][..rest.len().min(1)]].into_iter().filter(|groups| !groups.is_empty()) {
        macro_rules! with_constant_width {
            ($($width:literal)*) => {
                match width {
                    $($width => pack::<T, $width>(groups, out),)*
                    _ => unreachable!("dictionaries and levels are bounded"),
                }
            };
        }
        with_constant_width!(1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18);
    }
}

fn pack<T: Copy + Into<u32>, const WIDTH: usize>(groups: &[[T; 8]], out: &mut Vec<u8>) {
    let start = out.len();
    out.resize(start + groups.len() * WIDTH, 0);
    for (group, bytes) in groups.iter().zip(out[start..].as_chunks_mut::<WIDTH>().0) {
        let mut words = [0u64; 4];
        for (index, &value) in group.iter().enumerate() {
            let shifted = u128::from(value.into()) << (index * WIDTH % 64);
            words[index * WIDTH / 64] |= shifted as u64;
            words[index * WIDTH / 64 + 1] |= (shifted >> 64) as u64;
        }
        bytes.copy_from_slice(&words.map(u64::to_le_bytes).as_flattened()[..WIDTH]);
    }
}
