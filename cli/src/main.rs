//! The `inlay` command.

mod arguments;
mod backfill;
mod check;
mod compact;
mod connect;
mod crawl;
mod doctor;
mod import;
mod init;
mod load;
mod output;
mod partitions;
mod plan;
mod progress;
mod query;
mod report;
mod stack;
mod status;
mod summary;
mod tables;
mod watch;
mod yaml;

use std::process::ExitCode;

use clap::Parser;
use inlay_lake::{Error, Result};

use self::arguments::{Arguments, Command};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// How a command ended, as its exit status.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Status {
    Done = 0,
    Failed = 1,
    WrongUsage = 2,
    DoneWithRejects = 3,
}

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    let status = dispatch(&arguments).unwrap_or_else(|error| {
        output::warn(&format!("error: {error}"));
        if arguments.common.json {
            output::print_json(&serde_json::json!({"error": error.to_string(), "retryable": error.is_retryable()}));
        }
        if matches!(error, Error::Usage(_)) { Status::WrongUsage } else { Status::Failed }
    });
    ExitCode::from(status as u8)
}

fn dispatch(Arguments { command, common }: &Arguments) -> Result<Status> {
    match command {
        Command::Convert(convert) => load::convert(convert, common),
        Command::Run { jobs, job, backfill, .. } if backfill.on_aws => {
            backfill::run(jobs, job.as_deref(), backfill, common)
        }
        Command::Run { jobs, job, watch, .. } => load::run(jobs, job.as_deref(), watch, common),
        Command::Check { jobs, sample, job } => check::check(jobs, sample.as_deref(), job.as_deref(), common),
        Command::Init(init) => init::init(init, common),
        Command::Doctor(doctor) => doctor::doctor(doctor, common),
        Command::Status(status) => status::status(status, common),
        Command::Report(report) => report::report(report, common),
        Command::Completions { shell } => Ok(arguments::print_completions(*shell)),
        Command::Schema => Ok(check::print_schema()),
        Command::Replay(target) => load::replay(target, common),
        Command::Rebuild(target) => load::rebuild(target, common),
        Command::Sweep { lake } => load::sweep(lake, common),
        Command::Plan { jobs } => plan::plan(jobs),
        Command::Import(import) => import::import(import, common),
        Command::Crawl(crawl) => crawl::crawl(crawl, common),
        Command::Partitions(partitions) => partitions::partitions(partitions, common),
        Command::Describe { lake, table, ddl: true } => tables::ddl(lake, table.as_deref(), common),
        Command::Describe { lake, table, .. } => tables::describe(lake, table.as_deref(), common),
        Command::Query { lake, sql } => query::query(lake, sql, common),
        Command::Rejects { lake, table } => tables::rejects(lake, table.as_deref(), common),
        Command::Retype { lake, table, column, r#type } => tables::retype(lake, table, column, r#type, common),
        Command::Compact(compact) => compact::compact(compact, common),
        Command::Adopt { lake, table } => compact::adopt(lake, table, common),
        Command::Drop { lake, table } => tables::drop(lake, table, common),
    }
}
