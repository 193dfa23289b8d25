//! The command line. The doc comments are its help.

use std::num::NonZeroUsize;

use bytesize::ByteSize;
use clap::{Args, CommandFactory, Parser, Subcommand};
use inlay_engine::options::{FileFormat, TableFormat};
use inlay_engine::schema::{FieldPath, Type};

pub const LAKE: &str = "The folder or s3:// prefix that holds the tables";

const EXIT_STATUS: &str = "Exit status: 0 all loaded; 3 loaded, with rejects; 1 an object or the run failed; \
                           2 wrong usage or a bad jobs file.";

#[derive(Parser)]
#[command(name = "inlay", version, about, after_help = EXIT_STATUS)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub common: Common,
}

#[derive(Args)]
#[command(next_help_heading = "Options of every command")]
pub struct Common {
    /// Print JSON instead of a summary
    #[arg(long, global = true)]
    pub json: bool,
    /// Threads to work with [default: one for each core]
    #[arg(long, global = true, value_name = "N")]
    pub threads: Option<NonZeroUsize>,
    /// Memory for rows; those beyond it spill to disk
    #[arg(long, global = true, value_name = "SIZE", default_value = "256MB", value_parser = memory)]
    pub memory: usize,
    /// Use this Glue database instead of the catalog inside the lake
    #[arg(long, global = true, value_name = "GLUE_DB")]
    pub database: Option<String>,
}

#[derive(Subcommand)]
pub enum Command {
    /// Load a file, a folder, a glob or an s3:// URL into a table, with no jobs file
    Convert(Convert),
    /// Write a first jobs file, with comments, from a sample
    Init(crate::init::Arguments),
    /// Find the mistakes in a jobs file, and preview a sample after each step; nothing is written
    Check {
        /// The jobs file
        jobs: String,
        /// A file to run through the jobs whose source it matches, or else through all
        sample: Option<String>,
        /// Check only this job
        #[arg(long, value_name = "NAME")]
        job: Option<String>,
    },
    /// Load what is new or changed under each job's source
    Run {
        /// The jobs file
        jobs: String,
        /// Run only this job
        #[arg(long, value_name = "NAME")]
        job: Option<String>,
        #[command(flatten)]
        watch: crate::watch::Arguments,
        #[command(flatten)]
        backfill: crate::backfill::Arguments,
    },
    /// Catalog files or database tables where they lie
    Crawl(crate::crawl::Crawl),
    /// Turn a Glue Studio job, or the mapping list of a script, into a jobs file
    Import(Import),
    /// List a lake's tables, or show one's columns and partitions
    Describe {
        #[arg(help = LAKE)]
        lake: String,
        /// Show only this table, in full
        table: Option<String>,
        /// Print the statements that make the table in Athena
        #[arg(long)]
        ddl: bool,
    },
    /// Run a SQL query over a lake's tables; nothing is written
    Query {
        #[arg(help = LAKE)]
        lake: String,
        /// One query, such as "select count(*) from trips"
        sql: String,
    },
    /// Show each job's freshness, counts and failures, or what became of one object
    Status(crate::status::Arguments),
    /// Write one HTML page about a lake's jobs, runs, tables, rejects and cost
    Report(crate::report::Arguments),
    /// Show rejected records by reason, and the objects that failed
    Rejects {
        #[arg(help = LAKE)]
        lake: String,
        /// Only this table
        table: Option<String>,
    },
    /// Load again the objects that failed or had rejects, without duplicates
    Replay(Target),
    /// Drop a table and load it again from its sources, unless some are gone
    Rebuild(Target),
    /// Change a column's type, and rewrite the table's files
    Retype {
        #[arg(help = LAKE)]
        lake: String,
        /// The table's name
        table: String,
        /// A column, or a path such as vendor.id
        column: FieldPath,
        /// A wider type, or any type that all of a text column's values fit
        r#type: Type,
    },
    /// List, add, drop or repair a table's partitions
    Partitions(crate::partitions::Partitions),
    /// Merge an Iceberg table's small files, apply its deletes, and expire its old snapshots
    Compact(crate::compact::Compact),
    /// Make a Hive table an Iceberg table, without copying its files
    Adopt {
        #[arg(help = LAKE)]
        lake: String,
        /// The table's name
        table: String,
    },
    /// Remove a table's files, catalog entry, rejects and receipts
    Drop {
        #[arg(help = LAKE)]
        lake: String,
        /// The table's name
        table: String,
    },
    /// Finish or reload what killed runs have left
    Sweep {
        #[arg(help = LAKE)]
        lake: String,
    },
    /// Print, as JSON, the function, triggers and permissions that each job needs on AWS
    Plan {
        /// The jobs file
        jobs: String,
    },
    /// Check a deployment's events, permissions, database, loops and expiry rules, and say how to mend them
    Doctor(crate::doctor::Arguments),
    /// Print the JSON Schema of the jobs file, for editors
    Schema,
    /// Print the script that completes commands in a shell
    Completions { shell: clap_complete::Shell },
}

#[derive(Args)]
pub struct Convert {
    /// A file, a folder, a quoted glob or an s3:// URL
    pub source: String,
    /// A folder or an s3:// prefix; the table goes in LAKE/TABLE/
    pub lake: String,
    /// The table's name [default: the source's]
    #[arg(long)]
    pub table: Option<String>,
    /// A comma list of columns and derived keys, such as 'origin,dt=date(time_hour)'
    #[arg(long, value_name = "SPEC")]
    pub partition_by: Option<String>,
    /// What the table's files are: parquet, orc, avro, json or csv [default: the table's own, or parquet]
    #[arg(long, value_parser = file_format)]
    pub format: Option<FileFormat>,
    /// How the table lists its files: hive or iceberg [default: the table's own, or hive]
    #[arg(long, value_name = "FORMAT", value_parser = table_format)]
    pub table_format: Option<TableFormat>,
}

#[derive(Args)]
#[command(after_help = "Exit status: 0 all translated; 1 not all, or Glue refused; 2 wrong usage or unreadable input.")]
pub struct Import {
    /// The job's JSON, or a mapping list in Python or Scala; - reads standard input
    #[arg(required_unless_present = "glue_job")]
    pub file: Option<String>,
    /// Fetch this job from Glue instead
    #[arg(long, value_name = "NAME", conflicts_with = "file")]
    pub glue_job: Option<String>,
    /// Write the jobs file here, instead of to standard output; it must not exist yet
    #[arg(long, short, value_name = "JOBS")]
    pub output: Option<String>,
    /// Where the tables go [default: the folder that holds the job's first target]
    #[arg(long)]
    pub lake: Option<String>,
    /// The source of a mapping list
    #[arg(long, value_name = "SOURCE")]
    pub from: Option<String>,
}

/// Tables to load again.
#[derive(Args)]
pub struct Target {
    /// A jobs file, to use its jobs as they are now; or a lake, to use the jobs as they were
    #[arg(value_name = "JOBS_OR_LAKE")]
    pub place: String,
    /// Only this table
    pub table: Option<String>,
    /// Only this job of the jobs file
    #[arg(long, value_name = "NAME", conflicts_with = "table")]
    pub job: Option<String>,
}

pub fn print_completions(shell: clap_complete::Shell) -> crate::Status {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "inlay", &mut script);
    crate::output::print(String::from_utf8_lossy(&script).trim_end());
    crate::Status::Done
}

fn file_format(text: &str) -> Result<FileFormat, String> {
    serde_json::from_value(text.to_lowercase().into()).map_err(|_| "give parquet, orc, avro, json or csv".into())
}

fn table_format(text: &str) -> Result<TableFormat, String> {
    serde_json::from_value(text.to_lowercase().into()).map_err(|_| "give hive or iceberg".into())
}

fn memory(text: &str) -> Result<usize, String> {
    let size: ByteSize = text.parse()?;
    if size < ByteSize::mb(32) { Err("give at least 32MB".into()) } else { Ok(size.as_u64() as usize) }
}
