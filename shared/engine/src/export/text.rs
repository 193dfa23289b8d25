//! JSON lines, by `arrow-json`, and CSV as RFC 4180 has it.

use std::io::Write;

use arrow::array::{Array, StringArray};
use arrow::datatypes::{DataType, Schema};
use arrow::json::WriterBuilder;
use arrow::json::writer::LineDelimited;

use super::Batches;
use crate::Result;
use crate::cast::to_text;
use crate::options::Compression;
use crate::quoting::write_quoted;

/// Snappy leaves text as it is, since little besides Hadoop reads Hadoop's framing of it.
pub(super) fn compressed<T>(
    compression: Compression,
    out: &mut dyn Write,
    write: impl FnOnce(&mut dyn Write) -> Result<T>,
) -> Result<T> {
    match compression {
        Compression::Snappy | Compression::None => write(out),
        Compression::Gzip => {
            let mut encoder = flate2::write::GzEncoder::new(out, flate2::Compression::default());
            write(&mut encoder).and_then(|outcome| Ok(encoder.finish().map(|_| outcome)?))
        }
        Compression::Zstd => {
            let mut encoder = zstd::Encoder::new(out, 1)?;
            write(&mut encoder).and_then(|outcome| Ok(encoder.finish().map(|_| outcome)?))
        }
    }
}

/// Nulls are spelled out, or a map would lose the keys that have them.
pub(super) fn write_json(batches: Batches, out: &mut dyn Write) -> Result<()> {
    let builder = WriterBuilder::new().with_explicit_nulls(true).with_timestamp_format("%Y-%m-%dT%H:%M:%S%.fZ".into());
    let mut writer = builder.build::<_, LineDelimited>(out);
    for batch in batches {
        writer.write(&batch?)?;
    }
    Ok(writer.finish()?)
}

/// A null is an empty field, and an empty string is `""`. Returns the columns that hold a formula.
pub(super) fn write_csv(schema: &Schema, batches: Batches, out: &mut dyn Write) -> Result<Vec<String>> {
    let names: Vec<&str> = schema.fields().iter().map(|field| field.name().as_str()).collect();
    writeln!(out, "{}", names.join(","))?;
    let (mut lines, mut formulas) = (Vec::new(), Vec::new());
    for batch in batches {
        let batch = batch?;
        let columns = batch.columns().iter().map(to_text).collect::<Result<Vec<_>>>()?;
        for (field, column) in schema.fields().iter().zip(&columns) {
            let is_suspect = *field.data_type() == DataType::Utf8 && !formulas.contains(field.name());
            formulas.extend((is_suspect && column.iter().flatten().any(is_formula)).then(|| field.name().clone()));
        }
        lines.clear();
        let columns: Vec<_> = columns.iter().map(|column| (column, needs_quotes(column.value_data()))).collect();
        (0..batch.num_rows()).for_each(|row| write_line(&columns, row, &mut lines));
        out.write_all(&lines)?;
    }
    Ok(formulas)
}

fn needs_quotes(text: &[u8]) -> bool {
    memchr::memchr3(b',', b'"', b'\n', text).or_else(|| memchr::memchr(b'\r', text)).is_some()
}

/// Each column comes with whether any of its values may need quotes.
fn write_line(columns: &[(&StringArray, bool)], row: usize, out: &mut Vec<u8>) {
    for &(column, may_need_quotes) in columns {
        match column.is_valid(row).then(|| column.value(row).as_bytes()) {
            // Most readers would pass over an empty line.
            None if columns.len() == 1 => out.extend_from_slice(b"\"\""),
            None => {}
            Some(value) if value.is_empty() || (may_need_quotes && needs_quotes(value)) => write_quoted(value, out),
            Some(value) => out.extend_from_slice(value),
        }
        out.push(b',');
    }
    out.pop();
    out.push(b'\n');
}

fn is_formula(text: &str) -> bool {
    let text = text.trim_ascii_start();
    text.len() > 1 && text.starts_with(['=', '@', '+', '-']) && text.parse::<f64>().is_err()
}
