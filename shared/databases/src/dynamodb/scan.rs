//! Scans a table into a temporary file of typed JSON, as an export would hold it.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, BufWriter, Cursor, Read, Write};
use std::ops::Range;
use std::sync::Arc;

use aws_sdk_dynamodb::Client;
use aws_sdk_dynamodb::primitives::Blob;
use aws_sdk_dynamodb::types::AttributeValue;
use base64::prelude::{BASE64_STANDARD, Engine};
use inlay_aws::{CONFIG, block_on, refused};
use inlay_crawl::{Database, Described};
use inlay_engine::inspect::{Stored, inspect};
use inlay_engine::options::{Format, ReadOptions};
use inlay_lake::job::databases::Target;
use inlay_lake::{Error, Job, Lake, Report, Result};
use serde_json::{Value, json};

use super::Shape;
use crate::extract::{Fingerprint, Slot, temporary_failure};

/// Also learns the `shape` of the items, if they are bound for another table.
pub(crate) fn load(lake: &Lake, job: &Job, table: &str, shape: &mut Shape) -> Result<Report> {
    let (slot, mut hash) = (Slot::for_full_read(lake, job)?, Fingerprint::of(job));
    let mut file = BufWriter::new(tempfile::tempfile().map_err(temporary_failure)?);
    scan(table, usize::MAX, |item| {
        if matches!(job.spec.to, Some(Target::Dynamodb(_))) {
            shape.note("M", &item["Item"]);
        }
        let line = format!("{item}\n");
        hash.write(line.as_bytes());
        file.write_all(line.as_bytes())
    })?;
    let file = file.into_inner().map_err(|error| temporary_failure(error.into_error()))?;
    let mut job = job.clone();
    job.spec.read.format = Some(Format::Dynamodb);
    slot.load(lake, &Arc::new(job), file, hash.version())
}

pub(crate) fn probe_source(table: &str) -> Result<()> {
    scan(table, 1, |_| Ok(()))
}

/// Its columns are those of its first page.
pub(crate) fn describe(table: &str) -> Result<Database> {
    let mut sample = Vec::new();
    scan(table, 1, |item| writeln!(sample, "{item}"))?;
    let fetch = |range: Range<u64>| -> io::Result<Box<dyn Read + Send>> {
        Ok(Box::new(Cursor::new(sample[range.start as usize..range.end as usize].to_vec())))
    };
    let read = ReadOptions { format: Some(Format::Dynamodb), ..ReadOptions::default() };
    let columns = inspect(&Stored { url: table, size: sample.len() as u64, fetch: &fetch }, &read)?.columns;
    let (name, root) = (table.rsplit('/').next().unwrap_or(table).to_owned(), format!("dynamodb://{table}/"));
    let described = Described { name, location: root.clone(), columns, from: json!({"dynamodb": {"table": table}}) };
    Ok(Database { classification: "dynamodb", root, tables: vec![described] })
}

/// Calls `take` with each item, as a line of an export has it. A page holds up to 1 MB.
fn scan(table: &str, pages: usize, mut take: impl FnMut(Value) -> io::Result<()>) -> Result<()> {
    let mut stream = Client::new(&CONFIG).scan().table_name(table).consistent_read(true).into_paginator().send();
    for page in std::iter::from_fn(|| block_on(stream.next())).take(pages) {
        let page = page.map_err(|error| refused(error, &format!("scan DynamoDB table `{table}`")))?;
        for item in page.items() {
            take(json!({"Item": attributes(item)?})).map_err(temporary_failure)?;
        }
    }
    Ok(())
}

/// By name, so that the columns' order and the file's hash are the same each time.
fn attributes(item: &HashMap<String, AttributeValue>) -> Result<Value> {
    BTreeMap::from_iter(item).into_iter().map(|(name, value)| Ok((name, typed(value)?))).collect()
}

fn typed(value: &AttributeValue) -> Result<Value> {
    let base64 = |bytes: &Blob| BASE64_STANDARD.encode(bytes);
    let (tag, value): (_, Value) = match value {
        AttributeValue::S(text) => ("S", text.as_str().into()),
        AttributeValue::N(digits) => ("N", digits.as_str().into()),
        AttributeValue::B(bytes) => ("B", base64(bytes).into()),
        AttributeValue::Bool(truth) => ("BOOL", (*truth).into()),
        AttributeValue::Null(_) => ("NULL", true.into()),
        AttributeValue::M(members) => ("M", attributes(members)?),
        AttributeValue::L(elements) => ("L", elements.iter().map(typed).collect::<Result<_>>()?),
        AttributeValue::Ss(texts) => ("SS", texts.clone().into()),
        AttributeValue::Ns(numbers) => ("NS", numbers.clone().into()),
        AttributeValue::Bs(blobs) => ("BS", blobs.iter().map(base64).collect()),
        _ => return Err(Error::Permanent("an attribute has a type that this release doesn't know; upgrade".into())),
    };
    Ok(Value::from_iter([(tag, value)]))
}
