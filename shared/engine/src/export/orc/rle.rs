//! ORC's first run-length encodings, which every reader has.

use crate::varint::{write_signed, write_unsigned};

const SHORTEST_RUN: usize = 3;
const LONGEST_RUN: usize = 130;
const MOST_LITERALS: usize = 128;

pub(super) fn bytes(values: &[u8], out: &mut Vec<u8>) {
    encode(values, |first, second| (first == second).then_some(()), |(), _| {}, |byte, out| out.push(byte), out);
}

pub(super) fn signed(values: &[i64], out: &mut Vec<u8>) {
    encode(values, step, |step, out| out.push(step as u8), |value, out| write_signed(value.into(), out), out);
}

/// No value may be negative.
pub(super) fn unsigned(values: &[i64], out: &mut Vec<u8>) {
    encode(values, step, |step, out| out.push(step as u8), |value, out| write_unsigned(value as u128, out), out);
}

fn step(first: i64, second: i64) -> Option<i8> {
    second.checked_sub(first)?.try_into().ok()
}

/// A run is values an equal step apart. The others go in groups of literals.
fn encode<T: Copy, Step: Copy + PartialEq>(
    values: &[T],
    step: impl Fn(T, T) -> Option<Step>,
    write_step: impl Fn(Step, &mut Vec<u8>),
    write: impl Fn(T, &mut Vec<u8>),
    out: &mut Vec<u8>,
) {
    let write_literals = |literals: &[T], out: &mut Vec<u8>| {
        for group in literals.chunks(MOST_LITERALS) {
            out.push((group.len() as u8).wrapping_neg());
            group.iter().for_each(|&value| write(value, out));
        }
    };
    let (mut written, mut at) = (0, 0);
    while at + SHORTEST_RUN <= values.len() {
        let first = step(values[at], values[at + 1]);
        let pairs = values[at..].windows(2).take(LONGEST_RUN - 1);
        let length = 1 + pairs.take_while(|pair| first.is_some() && step(pair[0], pair[1]) == first).count();
        let Some(first) = first.filter(|_| length >= SHORTEST_RUN) else {
            at += 1;
            continue;
        };
        write_literals(&values[written..at], out);
        out.push((length - SHORTEST_RUN) as u8);
        write_step(first, out);
        write(values[at], out);
        at += length;
        written = at;
    }
    write_literals(&values[written..], out);
}
