//! The whole numbers of Parquet, Snappy, Avro and ORC: seven bits to a byte, low bits first.

pub(crate) fn write_unsigned(mut number: u128, out: &mut Vec<u8>) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

/// The sign becomes the lowest bit.
pub(crate) fn write_signed(number: i128, out: &mut Vec<u8>) {
    write_unsigned(((number << 1) ^ (number >> 127)) as u128, out);
}
