//! Puts a table's rows in DynamoDB, oldest first. A put replaces the item with its key, so repeating one is harmless.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use arrow::array::ArrayRef;
use aws_sdk_dynamodb::Client;
use aws_sdk_dynamodb::types::{AttributeValue, PutRequest, ScalarAttributeType, TableDescription, WriteRequest};
use futures::future::join_all;
use indexmap::IndexMap;
use inlay_aws::{CONFIG, block_on, refused};
use inlay_engine::schema::clean_name;
use inlay_lake::store::Condition;
use inlay_lake::{Error, Report, Result, records};
use serde::{Deserialize, Serialize};
use twox_hash::XxHash3_128;

use super::items::{column, item};
use super::{Shape, description};
use crate::copies::Table;

const ITEMS_IN_A_REQUEST: usize = 25;
/// Eight requests are in flight at once.
const ITEMS_IN_FLIGHT: usize = 8 * ITEMS_IN_A_REQUEST;
/// Rounds in a row that may write nothing, for lack of capacity. They take about a minute.
const MOST_STALLS: u32 = 10;

/// The files whose rows a target has.
#[derive(Default, Serialize, Deserialize)]
struct Sent {
    files: BTreeSet<String>,
}

struct Target<'a> {
    client: Client,
    name: &'a str,
    /// One for each column.
    attributes: Vec<Attribute<'a>>,
}

struct Attribute<'a> {
    name: String,
    /// Fixed for a key of the table or of an index.
    ty: Option<ScalarAttributeType>,
    is_key: bool,
    /// What it was in a source in DynamoDB.
    shape: Option<&'a Shape>,
}

pub(crate) fn send(table: &Table, name: &str, source: &Shape, report: &mut Report) -> Result<()> {
    let (client, store) = (Client::new(&CONFIG), &*table.lake.store);
    let described = description(name)?;
    let target = Target { client, name, attributes: match_attributes(table, name, &described, source)? };
    // A table that has been made again has none of the rows.
    let born = described.creation_date_time.map_or(0, |time| time.as_nanos());
    let identity = XxHash3_128::oneshot(format!("{} {born}", described.table_arn().unwrap_or(name)).as_bytes());
    let url = format!("{}{identity:032x}.json", table.lake.folder_in_ledger(table.name, "sent")?);
    let before = records::read::<Sent>(store, &url)?.unwrap_or_default().0;
    // The files after a rewritten one go again too, so that the latest row of each key still comes last.
    let (done, owed) =
        table.files.split_at(table.files.iter().take_while(|file| before.files.contains(&file.id)).count());
    if owed.is_empty() {
        return Ok(());
    }
    let mut sent = Sent { files: done.iter().map(|file| file.id.clone()).collect() };
    records::write(store, &url, &sent, Condition::Always)?;
    let outcome = owed.iter().try_for_each(|file| {
        table.read(file, |arrays| target.put_rows(arrays).map(|()| report.rows_sent += arrays[0].len() as u64))?;
        sent.files.insert(file.id.clone());
        Ok(())
    });
    outcome.and(records::write(store, &url, &sent, Condition::Always).map(drop))
}

/// The keys of the table and of its indexes keep their own spelling and type.
fn match_attributes<'a>(
    table: &Table,
    name: &str,
    described: &TableDescription,
    source: &'a Shape,
) -> Result<Vec<Attribute<'a>>> {
    let plain = |name: &String| Attribute { name: name.clone(), ty: None, is_key: false, shape: source.member(name) };
    let mut attributes: Vec<_> = table.columns.iter().map(|column| plain(&column.name)).collect();
    for defined in described.attribute_definitions() {
        let (own, clean) = (defined.attribute_name(), clean_name(defined.attribute_name()));
        let is_key = described.key_schema().iter().any(|key| key.attribute_name() == own);
        match table.columns.iter().position(|column| column.name == clean) {
            Some(at) => {
                let ty = Some(defined.attribute_type().clone());
                attributes[at] = Attribute { name: own.to_owned(), ty, is_key, ..plain(&clean) };
            }
            None if is_key => {
                return Err(Error::Permanent(format!(
                    "DynamoDB table `{name}` has the key `{own}`, so table `{}` needs a column `{clean}`",
                    table.name
                )));
            }
            None => {}
        }
    }
    Ok(attributes)
}

impl Target<'_> {
    fn put_rows(&self, arrays: &[ArrayRef]) -> Result<()> {
        let convert = |(array, Attribute { name, ty, shape, .. }): (&ArrayRef, &Attribute)| {
            let values = column(array, ty.as_ref(), *shape);
            values.map_err(|error| Error::Permanent(format!("attribute `{name}`: {error}")))
        };
        let mut columns = arrays.iter().zip(&self.attributes).map(convert).collect::<Result<Vec<_>>>()?;
        let keys = self.attributes.iter().filter(|attribute| attribute.is_key).map(|key| &key.name);
        // A request can't hold a key twice, and those in flight have no order.
        let mut items = IndexMap::new();
        for row in 0..arrays[0].len() {
            let item = item(self.attributes.iter().map(|attribute| &attribute.name), &mut columns, row);
            let key: Option<Vec<_>> = keys.clone().map(|name| item.get(name)).collect();
            let key =
                key.ok_or_else(|| Error::Permanent("a row's key is null; drop or fill such rows in a step".into()))?;
            items.insert(format!("{key:?}"), item);
            if items.len() == ITEMS_IN_FLIGHT || row + 1 == arrays[0].len() {
                self.put_items(std::mem::take(&mut items).into_values())?;
            }
        }
        Ok(())
    }

    fn put_items(&self, items: impl Iterator<Item = HashMap<String, AttributeValue>>) -> Result<()> {
        let request = |item| {
            WriteRequest::builder().set_put_request(PutRequest::builder().set_item(Some(item)).build().ok()).build()
        };
        let (mut owed, mut stalls): (Vec<_>, _) = (items.map(request).collect(), 0);
        let action = format!("write to DynamoDB table `{}`", self.name);
        loop {
            let write =
                |some: &[WriteRequest]| self.client.batch_write_item().request_items(self.name, some.to_vec()).send();
            let mut left = Vec::new();
            for answer in block_on(join_all(owed.chunks(ITEMS_IN_A_REQUEST).map(write))) {
                let unprocessed = answer.map_err(|error| refused(error, &action))?.unprocessed_items;
                left.extend(unprocessed.unwrap_or_default().into_values().flatten());
            }
            stalls = if left.len() < owed.len() { 0 } else { stalls + 1 };
            if left.is_empty() {
                return Ok(());
            } else if stalls == MOST_STALLS {
                return Err(Error::Transient(format!("could not {action}: it has too little write capacity")));
            }
            std::thread::sleep(Duration::from_millis(fastrand::u64(50..100) << stalls));
            owed = left;
        }
    }
}
