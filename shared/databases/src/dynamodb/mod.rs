//! DynamoDB as a source (`scan`), as a target (`put`, `items`), as both (`shape`), and for a crawl.

mod items;
mod put;
mod scan;
mod shape;

use aws_sdk_dynamodb::Client;
use aws_sdk_dynamodb::types::TableDescription;
use inlay_aws::{CONFIG, block_on, refused};
use inlay_lake::Result;

pub(crate) use self::put::send;
pub(crate) use self::scan::{describe, load, probe_source};
pub(crate) use self::shape::Shape;

pub(crate) fn description(name: &str) -> Result<TableDescription> {
    let described = block_on(Client::new(&CONFIG).describe_table().table_name(name).send());
    let described = described.map_err(|error| refused(error, &format!("describe DynamoDB table `{name}`")))?;
    Ok(described.table.unwrap_or_else(|| TableDescription::builder().build()))
}

/// Each is a name or an ARN. Two accounts may have tables of one name.
pub(crate) fn is_same(one: &str, other: &str) -> Result<bool> {
    let (name, arn) = if one.len() < other.len() { (one, other) } else { (other, one) };
    Ok(name == arn || (arn.ends_with(&format!(":table/{name}")) && description(name)?.table_arn() == Some(arn)))
}
