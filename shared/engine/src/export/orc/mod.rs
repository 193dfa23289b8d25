//! ORC files of version 0.12, without dictionaries, statistics or indexes.
//!
//! Only the footers' messages are `orc-rust`'s. Its own writer lacks nested types and decimals, and its encoder of
//! integers overflows on ordinary values: 0.9 subtracts a rounded bit width from an exact one.

mod column;
mod rle;

use std::io::{self, Write};
use std::sync::Arc;

use arrow::array::{ArrayRef, StructArray};
use orc_rust::proto::{self, CompressionKind, r#type::Kind};
use prost::Message;

use self::column::Streams;
use super::Batches;
use super::blocks::Blocks;
use crate::Result;
use crate::options::Compression;
use crate::schema::{Column, Type};

/// A stripe is held in memory.
const STRIPE_BYTES: usize = 16 << 20;
const BLOCK_BYTES: usize = 256 << 10;
const MAGIC: &str = "ORC";
/// Tells readers that they need allow for none of the early writers' faults.
const WRITER_VERSION: u32 = 6;

pub(super) fn write(columns: &[Column], batches: Batches, compression: Compression, out: &mut dyn Write) -> Result<()> {
    let mut types = Vec::new();
    list_types(&Type::Struct(columns.to_vec()), &mut types);
    out.write_all(MAGIC.as_bytes())?;
    let mut file = File { out, compression, blocks: Blocks::new(compression)?, size: MAGIC.len() as u64 };
    let (mut stripes, mut batches) = (Vec::new(), batches.peekable());
    while batches.peek().is_some() {
        let (mut streams, mut rows) = (Vec::from_iter(types.iter().map(|_| Streams::new())), 0);
        while streams.iter().map(Streams::size).sum::<usize>() < STRIPE_BYTES
            && let Some(batch) = batches.next().transpose()?
        {
            rows += batch.num_rows() as u64;
            column::push(&(Arc::new(StructArray::from(batch)) as ArrayRef), &mut streams.iter_mut())?;
        }
        stripes.push(file.write_stripe(streams, rows)?);
    }
    Ok(file.finish(types, stripes)?)
}

/// Parents come before their parts. Returns the type's position.
fn list_types(ty: &Type, types: &mut Vec<proto::Type>) -> u32 {
    let (position, mut own) = (types.len(), proto::Type::default());
    types.push(own.clone());
    let (kind, parts) = match ty {
        Type::Boolean => (Kind::Boolean, Vec::new()),
        Type::TinyInt => (Kind::Byte, Vec::new()),
        Type::SmallInt => (Kind::Short, Vec::new()),
        Type::Int => (Kind::Int, Vec::new()),
        Type::BigInt => (Kind::Long, Vec::new()),
        Type::Float => (Kind::Float, Vec::new()),
        Type::Double => (Kind::Double, Vec::new()),
        Type::Date => (Kind::Date, Vec::new()),
        Type::Timestamp => (Kind::Timestamp, Vec::new()),
        Type::Binary => (Kind::Binary, Vec::new()),
        Type::String | Type::Json | Type::Provisional(_) | Type::Undecided(_) => (Kind::String, Vec::new()),
        &Type::Decimal(precision, scale) => {
            (own.precision, own.scale) = (Some(precision.into()), Some(scale.into()));
            (Kind::Decimal, Vec::new())
        }
        Type::Struct(members) => {
            own.field_names = members.iter().map(|member| member.name.clone()).collect();
            (Kind::Struct, members.iter().map(|member| &member.ty).collect())
        }
        Type::Array(element) => (Kind::List, vec![&element.ty]),
        Type::Map(value) => (Kind::Map, vec![&Type::String, &value.ty]),
    };
    let subtypes = parts.into_iter().map(|part| list_types(part, types)).collect();
    types[position] = proto::Type { kind: Some(kind.into()), subtypes, ..own };
    position as u32
}

struct File<'a> {
    out: &'a mut dyn Write,
    compression: Compression,
    blocks: Blocks,
    size: u64,
}

impl File<'_> {
    fn write_stripe(&mut self, columns: Vec<Streams>, rows: u64) -> io::Result<proto::StripeInformation> {
        let direct = Some(proto::column_encoding::Kind::Direct.into());
        let mut footer = proto::StripeFooter {
            columns: vec![proto::ColumnEncoding { kind: direct, ..Default::default() }; columns.len()],
            writer_timezone: Some("UTC".into()),
            ..Default::default()
        };
        let offset = self.size;
        for (streams, column) in columns.into_iter().zip(0..) {
            for (kind, stream) in streams.finish() {
                let length = Some(self.write_blocks(&stream)?);
                footer.streams.push(proto::Stream { kind: Some(kind.into()), column: Some(column), length });
            }
        }
        Ok(proto::StripeInformation {
            offset: Some(offset),
            index_length: Some(0),
            data_length: Some(self.size - offset),
            footer_length: Some(self.write_blocks(&footer.encode_to_vec())?),
            number_of_rows: Some(rows),
            ..Default::default()
        })
    }

    fn finish(mut self, types: Vec<proto::Type>, stripes: Vec<proto::StripeInformation>) -> io::Result<()> {
        let footer = proto::Footer {
            header_length: Some(MAGIC.len() as u64),
            content_length: Some(self.size),
            number_of_rows: Some(stripes.iter().map(proto::StripeInformation::number_of_rows).sum()),
            row_index_stride: Some(0),
            calendar: Some(proto::CalendarKind::ProlepticGregorian.into()),
            stripes,
            types,
            ..Default::default()
        };
        let codec = match self.compression {
            Compression::Snappy => CompressionKind::Snappy,
            Compression::Zstd => CompressionKind::Zstd,
            Compression::Gzip => CompressionKind::Zlib,
            Compression::None => CompressionKind::None,
        };
        let postscript = proto::PostScript {
            footer_length: Some(self.write_blocks(&footer.encode_to_vec())?),
            compression: Some(codec.into()),
            compression_block_size: Some(BLOCK_BYTES as u64),
            version: vec![0, 12],
            metadata_length: Some(0),
            writer_version: Some(WRITER_VERSION),
            magic: Some(MAGIC.into()),
            ..Default::default()
        };
        self.out.write_all(&postscript.encode_to_vec())?;
        self.out.write_all(&[postscript.encoded_len() as u8])
    }

    /// Returns the bytes written.
    fn write_blocks(&mut self, bytes: &[u8]) -> io::Result<u64> {
        let start = self.size;
        for block in bytes.chunks(BLOCK_BYTES) {
            if self.compression == Compression::None {
                self.write(block)?;
                continue;
            }
            let compressed = self.blocks.compress(block)?;
            let is_plain = compressed.len() >= block.len();
            let stored = if is_plain { block } else { &compressed };
            self.write(&((stored.len() << 1) | usize::from(is_plain)).to_le_bytes()[..3])?;
            self.write(stored)?;
        }
        Ok(self.size - start)
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.size += bytes.len() as u64;
        self.out.write_all(bytes)
    }
}
