//! Avro container files, with the same schema that the catalog holds. `arrow-avro` encodes the rows.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Write};

use arrow::datatypes::Schema;
use arrow_avro::schema::SCHEMA_METADATA_KEY;
use arrow_avro::writer::WriterBuilder;
use arrow_avro::writer::format::AvroBinaryFormat;
use serde_json::{Value, json};

use super::Batches;
use super::blocks::Blocks;
use crate::Result;
use crate::options::Compression;
use crate::schema::{Column, Type};
use crate::varint::write_signed;

/// Reads every earlier file of the table too: each field defaults to null, and a record is named by its position.
pub fn schema(columns: &[Column]) -> String {
    record(columns, "record").to_string()
}

fn record(members: &[Column], name: &str) -> Value {
    let field = |(position, member): (usize, &Column)| json!({"name": member.name, "type": nullable(&member.ty, &format!("{name}_{position}")), "default": null});
    json!({"type": "record", "name": format!("inlay_{name}"), "fields": Vec::from_iter(members.iter().enumerate().map(field))})
}

fn nullable(ty: &Type, name: &str) -> Value {
    let own = match ty {
        Type::Boolean => json!("boolean"),
        Type::TinyInt | Type::SmallInt | Type::Int => json!("int"),
        Type::BigInt => json!("long"),
        Type::Float => json!("float"),
        Type::Double => json!("double"),
        Type::Binary => json!("bytes"),
        Type::Decimal(precision, scale) => {
            json!({"type": "bytes", "logicalType": "decimal", "precision": precision, "scale": scale})
        }
        Type::Date => json!({"type": "int", "logicalType": "date"}),
        Type::Timestamp => json!({"type": "long", "logicalType": "timestamp-millis"}),
        Type::Struct(members) => record(members, name),
        Type::Array(element) => json!({"type": "array", "items": nullable(&element.ty, name)}),
        Type::Map(value) => json!({"type": "map", "values": nullable(&value.ty, name)}),
        Type::String | Type::Json | Type::Provisional(_) | Type::Undecided(_) => json!("string"),
    };
    json!(["null", own])
}

pub(super) fn write(
    columns: &[Column],
    arrow: &Schema,
    batches: Batches,
    compression: Compression,
    out: &mut dyn Write,
) -> Result<()> {
    let literal = schema(columns);
    let marker: [u8; 16] = bytemuck::cast([0u8, 1].map(|half| RandomState::new().hash_one(half)));
    out.write_all(&header(&literal, compression, marker))?;
    let arrow = arrow.clone().with_metadata(HashMap::from([(SCHEMA_METADATA_KEY.to_owned(), literal)]));
    let mut encoder = WriterBuilder::new(arrow).build_encoder::<AvroBinaryFormat>().map_err(io::Error::other)?;
    let mut blocks = Blocks::new(compression)?;
    for batch in batches {
        encoder.encode(&batch?).map_err(io::Error::other)?;
        let rows = encoder.flush();
        let (block, mut checksum, mut lengths) = (blocks.compress(rows.bytes())?, Vec::new(), Vec::new());
        if compression == Compression::Snappy {
            let mut crc = flate2::Crc::new();
            crc.update(rows.bytes());
            checksum.extend(crc.sum().to_be_bytes());
        }
        write_signed(rows.len() as i128, &mut lengths);
        write_signed((block.len() + checksum.len()) as i128, &mut lengths);
        [&lengths[..], &block, &checksum, &marker].into_iter().try_for_each(|part| out.write_all(part))?;
    }
    Ok(())
}

/// The library's own would hold a schema of its making, with other names and with local timestamps.
fn header(schema: &str, compression: Compression, marker: [u8; 16]) -> Vec<u8> {
    let codec = match compression {
        Compression::Snappy => "snappy",
        Compression::Zstd => "zstandard",
        Compression::Gzip => "deflate",
        Compression::None => "null",
    };
    let mut header = b"Obj\x01".to_vec();
    write_signed(2, &mut header);
    for text in [SCHEMA_METADATA_KEY, schema, "avro.codec", codec] {
        write_signed(text.len() as i128, &mut header);
        header.extend_from_slice(text.as_bytes());
    }
    write_signed(0, &mut header);
    header.extend(marker);
    header
}
