//! `inlay compact` and `inlay adopt`.

use chrono::TimeDelta;
use clap::Args;
use inlay_lake::job::table_name;
use inlay_lake::{CompactOptions, Compaction, Result};
use serde_json::json;

use crate::Status;
use crate::arguments::{Common, LAKE};
use crate::output::{counted, print, print_json, size, warn};

#[derive(Args)]
pub struct Compact {
    #[arg(help = LAKE)]
    lake: String,
    /// Only this table [default: each of the lake's Iceberg tables]
    table: Option<String>,
    /// How long a replaced snapshot stays, such as 30m, 12h or 7d [default: 5d, or 1h beyond the last 100]
    #[arg(long, value_name = "AGE", value_parser = age)]
    keep: Option<TimeDelta>,
    /// Also write again each large file that has any deleted row, or was adopted
    #[arg(long)]
    all: bool,
}

pub fn compact(Compact { lake, table, keep, all }: &Compact, common: &Common) -> Result<Status> {
    let (lake, options) = (common.existing_lake(lake)?, CompactOptions { keep: *keep, all: *all });
    let names = table.as_ref().map_or_else(|| lake.iceberg_tables(), |table| Ok(vec![table_name(table)?]))?;
    let reports = names.iter().map(|name| lake.compact(name, options)).collect::<Result<Vec<_>>>()?;
    match (common.json, table) {
        (true, Some(_)) => print_json(&reports[0]),
        (true, None) => print_json(&json!({"tables": reports})),
        (false, _) if reports.is_empty() => print("The lake has no Iceberg table."),
        (false, _) => reports.iter().for_each(|report| print(&summary(report))),
    }
    Ok(Status::Done)
}

fn summary(report: &Compaction) -> String {
    format!(
        "{}: merged {} into {} ({}), expired {}, deleted {}{}",
        report.table,
        counted(report.files_merged, "file"),
        report.files_written,
        size(report.bytes_written),
        counted(report.snapshots_expired, "snapshot"),
        counted(report.files_deleted, "unused file"),
        if report.unfinished { "; writers kept changing some files, so run it again" } else { "" }
    )
}

pub fn adopt(place: &str, table: &str, common: &Common) -> Result<Status> {
    let table = table_name(table)?;
    let report = common.existing_lake(place)?.adopt(&table)?;
    if common.json {
        print_json(&json!({"table": table, "files": report.files, "rows": report.rows_out, "notices": report.notices}));
        return Ok(Status::Done);
    }
    report.notices.iter().for_each(|notice| warn(&format!("notice: {notice}")));
    if report.files > 0 {
        let (rows, files) = (counted(report.rows_out, "row"), counted(report.files, "file"));
        print(&format!("{table} is now an Iceberg table of {rows} in {files}"));
    }
    Ok(Status::Done)
}

fn age(text: &str) -> Result<TimeDelta, String> {
    let in_unit = |(unit, seconds): (char, i64)| {
        Some(TimeDelta::seconds(i64::from(text.strip_suffix(unit)?.parse::<u32>().ok()?) * seconds))
    };
    let units = [('s', 1), ('m', 60), ('h', 3600), ('d', 86400)];
    units.into_iter().find_map(in_unit).ok_or_else(|| "give a whole number and s, m, h or d, such as 12h".into())
}
