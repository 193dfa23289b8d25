//! The commands that show or change a table without loading it.

use inlay_engine::schema::{FieldPath, Type};
use inlay_lake::admin::Rejects;
use inlay_lake::job::table_name;
use inlay_lake::{Error, Result};
use serde_json::{Value, json};

use crate::Status;
use crate::arguments::Common;
use crate::output::{counted, grid, print, print_json, say, shortened, warn};
use crate::summary::conclude;

const PARTITIONS_SHOWN: usize = 10;
const LONGEST_EXAMPLE: usize = 200;

pub fn describe(place: &str, table: Option<&str>, common: &Common) -> Result<Status> {
    let lake = common.existing_lake(place)?;
    match table {
        Some(table) if common.json => print_json(&lake.describe(&table_name(table)?)?),
        Some(table) => print_table(&lake.describe(&table_name(table)?)?),
        None => {
            let described = lake.store.try_each(lake.catalog.table_names()?, |name| lake.describe(&name))?;
            let row = |one: &Value| {
                let (table, partitions) = (&one["Table"], list(&one["Partitions"]).len());
                let keys: Vec<_> = list(&table["PartitionKeys"]).iter().map(|key| text(&key["Name"])).collect();
                let columns = list(&table["StorageDescriptor"]["Columns"]).len() + keys.len();
                let keys: Vec<_> =
                    keys.into_iter().chain(list(&one["Iceberg"]["PartitionBy"]).iter().map(text)).collect();
                vec![text(&table["Name"]), columns.to_string(), keys.join(", "), partitions.to_string()]
            };
            if common.json {
                print_json(&json!({"TableList": described.iter().map(|one| &one["Table"]).collect::<Vec<_>>()}));
            } else {
                print(&grid(&["table", "columns", "partitioned by", "partitions"], described.iter().map(row)));
            }
        }
    }
    Ok(Status::Done)
}

pub fn ddl(place: &str, table: Option<&str>, common: &Common) -> Result<Status> {
    let lake = common.existing_lake(place)?;
    let names = table.map_or_else(|| lake.catalog.table_names(), |table| Ok(vec![table_name(table)?]))?;
    let mut statements = Vec::new();
    for outcome in lake.store.each(names, |name| lake.ddl(&name)) {
        match outcome {
            Err(Error::Usage(reason)) if table.is_none() => warn(&format!("notice: {reason}")),
            outcome => statements.extend(outcome?),
        }
    }
    if common.json {
        print_json(&json!({"statements": statements}));
    } else {
        say(&statements.join("\n\n"));
    }
    Ok(Status::Done)
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

fn print_table(described: &Value) {
    let (table, partitions) = (&described["Table"], list(&described["Partitions"]));
    let location = text(&table["StorageDescriptor"]["Location"]);
    say(&format!("Table {} at {location}\n", text(&table["Name"])));
    let rows = |columns: &Value, role: &str| {
        list(columns)
            .iter()
            .map(|column| vec![text(&column["Name"]), text(&column["Type"]), role.to_owned()])
            .collect::<Vec<_>>()
    };
    let columns =
        [rows(&table["StorageDescriptor"]["Columns"], ""), rows(&table["PartitionKeys"], "partition key")].concat();
    print(&grid(&["column", "type", ""], columns));
    if let Some(iceberg) = described.get("Iceberg") {
        let count = |name: &str, noun: &str| iceberg[name].as_u64().map(|count| counted(count, noun));
        let named = |name: &str, role: &str| {
            let items: Vec<_> = list(&iceberg[name]).iter().map(text).collect();
            (!items.is_empty()).then(|| format!("{role} {}", items.join(", ")))
        };
        let facts = [
            count("Snapshots", "snapshot"),
            count("DataFiles", "data file"),
            named("PartitionBy", "partitioned by"),
            named("UpsertKey", "one row for each"),
        ];
        say(&format!("\nIceberg: {}", facts.into_iter().flatten().collect::<Vec<_>>().join("; ")));
    }
    if !partitions.is_empty() {
        print(&format!("\n{}", counted(partitions.len() as u64, "partition")));
    }
    for partition in partitions.iter().take(PARTITIONS_SHOWN) {
        say(&format!(" {}", text(&partition["StorageDescriptor"]["Location"]).trim_start_matches(&location)));
    }
    if partitions.len() > PARTITIONS_SHOWN {
        print(" ... --json lists them all");
    }
}

pub fn rejects(place: &str, table: Option<&str>, common: &Common) -> Result<Status> {
    let lake = common.existing_lake(place)?;
    let tables = table.map_or_else(|| lake.tables_with_ledger(), |table| Ok(vec![table_name(table)?]))?;
    let all = tables.iter().map(|table| lake.rejects(table)).collect::<Result<Vec<_>>>()?;
    match (common.json, table) {
        (true, Some(_)) => print_json(&all[0]),
        (true, None) => print_json(&json!({"tables": all})),
        (false, _) => all.iter().for_each(print_rejects),
    }
    Ok(Status::Done)
}

fn print_rejects(rejects: &Rejects) {
    let (rows, objects) =
        (counted(rejects.rows_rejected, "rejected record"), counted(rejects.failures.len() as u64, "failed object"));
    print(&format!("{}: {rows}, {objects}", rejects.table));
    for group in &rejects.groups {
        let column = group.column.as_ref().map_or(String::new(), |column| format!("column `{column}`: "));
        say(&format!("\n  {}: {column}{}", counted(group.count, "record"), group.reason));
        for example in &group.examples {
            let record = shortened(example.reject.record.as_deref().unwrap_or_default(), LONGEST_EXAMPLE, "");
            say(&format!("    {}:{}  {}", example.source, example.reject.line, record.replace('\n', "\\n")));
        }
    }
    for failure in &rejects.failures {
        say(&format!("\n  failed: {}: {}", failure.source, failure.message));
    }
}

pub fn retype(place: &str, table: &str, column: &FieldPath, ty: &Type, common: &Common) -> Result<Status> {
    let lake = common.existing_lake(place)?;
    let mut report = lake.retype(&table_name(table)?, column, ty)?;
    report.notice(format!("column `{column}` is now {ty}; `inlay replay` loads the records that it had rejected"));
    Ok(conclude(report, lake, common))
}

pub fn drop(place: &str, table: &str, common: &Common) -> Result<Status> {
    let dropped = common.existing_lake(place)?.drop_table(&table_name(table)?)?;
    if common.json {
        print_json(&json!({"dropped": dropped}));
    } else {
        print(&format!("Dropped {}", dropped.join(", ")));
    }
    Ok(Status::Done)
}
