//! What leads up to a member's value: its key and colon, with the white space around them, as last written.

use fearless_simd::{prelude::*, u8x32};

use crate::read::simd::load;

pub(super) struct Lead<'a> {
    text: &'a [u8],
    head: [u8; 32],
    /// One bit for each byte of `head` that is in use.
    mask: u64,
}

impl Default for Lead<'_> {
    /// No comparison sets this bit, so it matches nothing.
    fn default() -> Self {
        Self { text: &[], head: [0; _], mask: 1 << 32 }
    }
}

impl<'a> Lead<'a> {
    pub fn of(text: &'a [u8]) -> Self {
        let (mut head, length) = ([0; 32], text.len().min(32));
        head[..length].copy_from_slice(&text[..length]);
        Self { text, head, mask: (1 << length) - 1 }
    }

    /// Where it ends, if it is found at `at`.
    #[inline(always)]
    pub fn end<S: Simd>(&self, simd: S, text: &[u8], at: usize) -> Option<usize> {
        let equal = load(simd, text, at)?.simd_eq(u8x32::load_array_ref(simd, &self.head)).to_bitmask();
        let is_found = equal & self.mask == self.mask && (self.text.len() <= 32 || text[at..].starts_with(self.text));
        is_found.then_some(at + self.text.len())
    }
}
