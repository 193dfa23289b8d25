//! A table as the statements that would make it in Athena.

use std::collections::BTreeMap;

use crate::catalog::{CatalogColumn, CatalogPartition, CatalogTable};
use crate::{Error, Lake, Result};

/// Athena takes at most 256 KiB in one statement.
const PARTITIONS_PER_STATEMENT: usize = 100;

impl Lake {
    /// `CREATE EXTERNAL TABLE`, then `ALTER TABLE` for its partitions unless they are projected.
    pub fn ddl(&self, name: &str) -> Result<Vec<String>> {
        let table = self.existing_entry(name)?;
        if !table.is_hive() || table.storage.serde.is_empty() {
            return Err(Error::Usage(format!(
                "table `{name}` has no SerDe, so no `CREATE EXTERNAL TABLE` could read it; a job can convert its files"
            )));
        }
        let database = self.catalog.database().map_or(String::new(), |database| identifier(database) + ".");
        let name = database + &identifier(name);
        let partitions = if table.is_projected() { Vec::new() } else { self.partitions_of(&table)? };
        let add = |partitions: &[CatalogPartition]| {
            let lines = partitions.iter().map(|partition| {
                let pairs = table.partition_keys.iter().zip(&partition.values);
                let pairs: Vec<_> =
                    pairs.map(|(key, value)| format!("{} = {}", identifier(&key.name), literal(value))).collect();
                format!("\n  PARTITION ({}) LOCATION {}", pairs.join(", "), literal(&partition.location))
            });
            format!("ALTER TABLE {name} ADD IF NOT EXISTS{};", lines.collect::<String>())
        };
        Ok(std::iter::once(create(&name, &table)).chain(partitions.chunks(PARTITIONS_PER_STATEMENT).map(add)).collect())
    }
}

fn create(name: &str, table: &CatalogTable) -> String {
    let storage = &table.storage;
    let mut parameters = table.parameters.clone();
    // Athena sets the first itself, and the others mean something only in this catalog.
    parameters.retain(|key, _| key != "EXTERNAL" && !key.starts_with("inlay."));
    let clauses = [
        list(&format!("CREATE EXTERNAL TABLE {name}"), columns(&table.columns)),
        list("PARTITIONED BY", columns(&table.partition_keys)),
        Some(format!("ROW FORMAT SERDE {}", literal(&storage.serde))),
        list("WITH SERDEPROPERTIES", properties(&storage.serde_parameters)),
        Some(format!("STORED AS INPUTFORMAT {}", literal(&storage.input_format))),
        Some(format!("OUTPUTFORMAT {}", literal(&storage.output_format))),
        Some(format!("LOCATION {}", literal(&table.location))),
        list("TBLPROPERTIES", properties(&parameters)),
    ];
    clauses.into_iter().flatten().collect::<Vec<_>>().join("\n") + ";"
}

fn list(opening: &str, items: Vec<String>) -> Option<String> {
    (!items.is_empty()).then(|| format!("{opening} (\n  {}\n)", items.join(",\n  ")))
}

fn columns(columns: &[CatalogColumn]) -> Vec<String> {
    columns.iter().map(|column| format!("{} {}", identifier(&column.name), quote_members(&column.r#type))).collect()
}

/// A struct's member may have a reserved word for its name.
fn quote_members(ty: &str) -> String {
    let quoted = |part: &str| {
        part.split_once(':').map_or(part.to_owned(), |(name, rest)| format!("{}:{rest}", identifier(name.trim())))
    };
    ty.split_inclusive(['<', ',']).map(quoted).collect()
}

fn properties(properties: &BTreeMap<String, String>) -> Vec<String> {
    properties.iter().map(|(key, value)| format!("{} = {}", literal(key), literal(value))).collect()
}

fn identifier(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

/// With Hive's escapes, which Athena's DDL follows.
fn literal(text: &str) -> String {
    let escaped = text.chars().map(|character| match character {
        '\\' | '\'' => format!("\\{character}"),
        '\t' => "\\t".into(),
        _ if character.is_ascii_control() => format!("\\{:03o}", character as u8),
        _ => character.into(),
    });
    format!("'{}'", escaped.collect::<String>())
}
