//! `inlay partitions`.

use clap::{Args, Subcommand};
use inlay_lake::catalog::{CatalogPartition, CatalogTable};
use inlay_lake::job::{resolve_folder, table_name};
use inlay_lake::{Lake, Result};
use serde_json::json;

use crate::Status;
use crate::arguments::{Common, LAKE};
use crate::output::{counted, grid, print_json, say};

#[derive(Args)]
#[command(subcommand_precedence_over_arg = true)]
pub struct Partitions {
    #[arg(help = LAKE)]
    lake: String,
    /// The table's name
    table: String,
    /// List or drop only the partitions where this is true, such as "year = '2026' and month between 1 and 3"
    #[arg(long = "where", value_name = "EXPRESSION", global = true)]
    condition: Option<String>,
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(Subcommand)]
enum Action {
    /// List them, which is the default
    List,
    /// Register a partition
    Add {
        /// Such as year=2026/month=03
        #[arg(conflicts_with = "condition")]
        partition: String,
        /// Where its files lie [default: its k=v folder under the table]
        #[arg(long)]
        location: Option<String>,
    },
    /// Take partitions out of the catalog
    Drop {
        /// Such as year=2026/month=03, or year=2026 for all of that year's
        partitions: Vec<String>,
        /// Delete their files too
        #[arg(long)]
        delete_files: bool,
    },
    /// Register every folder under the table that has files
    Repair,
}

pub fn partitions(command: &Partitions, common: &Common) -> Result<Status> {
    let lake = common.existing_lake(&command.lake)?;
    let table = lake.partitioned_table(&table_name(&command.table)?)?;
    let condition = command.condition.as_deref();
    let count = |partitions: usize| counted(partitions as u64, "partition");
    let (answer, text) = match command.action.as_ref().unwrap_or(&Action::List) {
        Action::List => {
            let chosen = choose(&lake, &table, &[], condition)?;
            let header: Vec<_> = table.partition_keys.iter().map(|key| &*key.name).chain(["location"]).collect();
            let rows = chosen.iter().map(|one| one.values.iter().chain([&one.location]).cloned().collect());
            (json!({"Partitions": lake.describe_partitions(&table, &chosen)}), grid(&header, rows))
        }
        Action::Add { partition, location } => {
            let location = location.as_deref().map(|place| resolve_folder("", place)).transpose()?;
            let values = lake.partition_values(&table, partition)?;
            let added = Vec::from_iter(lake.add_partition(&table, values.clone(), location)?.then_some(values));
            (json!({"added": added}), format!("Added {}", count(added.len())))
        }
        Action::Drop { partitions, .. } if partitions.is_empty() && condition.is_none() => {
            return Err(inlay_lake::Error::Usage("name the partitions to drop, or choose them with --where".into()));
        }
        Action::Drop { partitions, delete_files } => {
            let done = lake.drop_partitions(&table, &choose(&lake, &table, partitions, condition)?, *delete_files)?;
            let files = match (delete_files, done.files_kept) {
                (false, _) => "; the files stay".to_owned(),
                (true, 0) => format!(" and {}", counted(done.files_deleted as u64, "file")),
                (true, kept) => format!(
                    " and {}; {kept} that another writer looks after stay",
                    counted(done.files_deleted as u64, "file")
                ),
            };
            (json!(done), format!("Dropped {}{files}", count(done.dropped.len())))
        }
        Action::Repair => {
            let repair = lake.repair_partitions(&table)?;
            let empty = repair.empty.iter().map(|values| format!("\nno files: {}", values.join("/")));
            let unplaced = repair.unplaced.iter().map(|folder| format!("\nfits no partition: {folder}"));
            (json!(repair), format!("Added {}{}", count(repair.added.len()), empty.chain(unplaced).collect::<String>()))
        }
    };
    if common.json {
        print_json(&answer);
    } else {
        say(&text);
    }
    Ok(Status::Done)
}

/// The partitions that one of the specs names, if there are any, and where the condition is true.
fn choose(
    lake: &Lake,
    table: &CatalogTable,
    specs: &[String],
    condition: Option<&str>,
) -> Result<Vec<CatalogPartition>> {
    let starts = specs.iter().map(|spec| lake.partition_values(table, spec)).collect::<Result<Vec<_>>>()?;
    let mut partitions = lake.partitions_of(table)?;
    partitions.retain(|one| starts.is_empty() || starts.iter().any(|start| one.values.starts_with(start)));
    let Some(condition) = condition else { return Ok(partitions) };
    inlay_transform::filter_partitions(table, partitions, condition)
}
