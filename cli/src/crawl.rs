//! `inlay crawl`.

use std::num::{NonZeroU8, NonZeroUsize};

use clap::Args;
use inlay_crawl::{Change, CrawlReport, Options};
use inlay_lake::job::steps::ShortOr;
use inlay_lake::job::{Classifier, Crawler, CrawlerSpec, OnChange, OnGone, Sources, TableSource, parse_yaml};
use inlay_lake::{Error, Jobs, Lake, Result};
use serde_json::{Map, json};

use crate::Status;
use crate::arguments::Common;
use crate::output::{counted, grid, print, print_json, say, size};
use crate::yaml;

const MOST_LEFT_OUT_SHOWN: usize = 20;

#[derive(Args)]
#[command(
    override_usage = "inlay crawl SOURCE LAKE [OPTIONS]\n       inlay crawl LAKE --existing TABLE\n       inlay crawl JOBS [--crawler NAME]"
)]
pub struct Crawl {
    /// A folder, a quoted glob, or an s3://, postgres:// or dynamodb:// URL; or a jobs file, to run its crawlers
    source: String,
    /// The lake whose catalog gets the tables; no file is moved
    lake: Option<String>,
    /// Run only this crawler of the jobs file
    #[arg(long, value_name = "NAME", conflicts_with_all = ["lake", "Settings"])]
    crawler: Option<String>,
    /// Show the changes, and write nothing
    #[arg(long)]
    dry_run: bool,
    /// Sample again what earlier crawls sampled
    #[arg(long)]
    full: bool,
    /// Write a jobs file that converts the tables to Parquet; it must not exist yet
    #[arg(long, value_name = "JOBS", num_args = 0..=1, default_missing_value = "jobs.yaml", conflicts_with = "dry_run")]
    emit_jobs: Option<String>,
    #[command(flatten)]
    settings: Settings,
}

#[derive(Args, Default, PartialEq)]
struct Settings {
    /// Keep this table of the lake up to date with its files
    #[arg(long, value_name = "TABLE", conflicts_with = "lake")]
    existing: Vec<String>,
    /// Pass over keys that match, from the source's root
    #[arg(long, value_name = "GLOB")]
    exclude: Vec<String>,
    /// How to read some files, such as '{files: "**.txt", read: {delimiter: "^"}}'
    #[arg(long, value_name = "YAML", value_parser = parse_yaml::<Classifier>)]
    classifier: Vec<Classifier>,
    /// Make the whole source one table, with this name
    #[arg(long, value_name = "NAME")]
    table: Option<String>,
    /// Start each table's name with this
    #[arg(long)]
    prefix: Option<String>,
    /// How deep the tables lie: 1 is the source itself, and 2 each folder in it
    #[arg(long, value_name = "N")]
    table_level: Option<NonZeroU8>,
    /// Put files of one format in one table, however much their columns differ
    #[arg(long)]
    combine: bool,
    /// Names for the folders that aren't k=v, such as year,month,day
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    partition_names: Vec<String>,
    /// When columns change: merge, which keeps your edits, replace or log [default: merge]
    #[arg(long, value_name = "POLICY", value_parser = parse_yaml::<OnChange>)]
    on_change: Option<OnChange>,
    /// When files are gone: deprecate, delete or log [default: deprecate]
    #[arg(long, value_name = "POLICY", value_parser = parse_yaml::<OnGone>)]
    on_delete: Option<OnGone>,
    /// How many of a folder's similarly named files to sample
    #[arg(long, value_name = "N")]
    sample_size: Option<NonZeroUsize>,
}

pub fn crawl(command: &Crawl, common: &Common) -> Result<Status> {
    if let Some(file) = command.emit_jobs.as_ref().filter(|file| std::path::Path::new(file).exists()) {
        return Err(Error::Usage(format!("{file} exists; give --emit-jobs another name")));
    }
    let (crawlers, lake) = crawlers(command, common)?;
    let (options, mut report) =
        (Options { is_dry: command.dry_run, is_full: command.full, changed: None }, CrawlReport::default());
    crawlers.iter().try_for_each(|crawler| inlay_databases::crawl(&lake, crawler, options, &mut report))?;
    if common.json {
        print_json(&report);
    } else {
        summarise(&report, command.dry_run);
    }
    command.emit_jobs.iter().try_for_each(|file| emit_jobs(file, &report, &lake))?;
    Ok(Status::Done)
}

fn crawlers(command: &Crawl, common: &Common) -> Result<(Vec<Crawler>, Lake)> {
    let Crawl { source, settings, .. } = command;
    let (from, lake) = match &command.lake {
        Some(lake) => (Sources::typed(source), common.lake(lake)?),
        None if !settings.existing.is_empty() => {
            let table = |name: &String| ShortOr::Long(TableSource { table: name.clone(), ..TableSource::default() });
            (Sources(settings.existing.iter().map(table).collect()), common.lake(source)?)
        }
        None if *settings != Settings::default()
            || source.starts_with("postgres") && source.contains("://")
            || source.ends_with('/')
            || std::path::Path::new(source).is_dir() =>
        {
            return Err(Error::Usage(
                "give a SOURCE and a LAKE, or a jobs file whose crawlers hold their own settings".into(),
            ));
        }
        None => {
            let jobs = Jobs::load(&*inlay_aws::store(), source)?;
            let lake = common.connect(&jobs.lake, jobs.database.as_deref())?;
            return match &command.crawler {
                Some(name) => Ok((vec![jobs.crawler(name)?.clone()], lake)),
                None if jobs.crawlers.is_empty() => Err(Error::Usage(format!("{source} has no `crawlers`"))),
                None => Ok((jobs.crawlers, lake)),
            };
        }
    };
    let spec = CrawlerSpec {
        from,
        exclude: settings.exclude.clone(),
        classifiers: settings.classifier.clone(),
        table: settings.table.clone(),
        prefix: settings.prefix.clone().unwrap_or_default(),
        table_level: settings.table_level,
        combine: settings.combine,
        partition_names: settings.partition_names.clone(),
        on_change: settings.on_change.unwrap_or_default(),
        on_delete: settings.on_delete.unwrap_or_default(),
        sample_size: settings.sample_size,
        schedule: None,
    };
    Ok((vec![Crawler::new("", spec, "")?], lake))
}

fn summarise(report: &CrawlReport, is_dry: bool) {
    let (listed, bytes) = (counted(report.objects_listed, "object"), size(report.bytes_read));
    if report.objects_listed > 0 || report.tables.is_empty() {
        print(&format!("Listed {listed}, and read {bytes} from {} of them", report.objects_read));
    }
    let rows = report.tables.iter().map(|(name, table)| {
        let moves = [('+', table.partitions_added), ('-', table.partitions_removed)];
        let moves = moves.iter().filter(|(_, count)| *count > 0).map(|(sign, count)| format!(" ({sign}{count})"));
        let (change, partitions) = (
            format!("{:?}", table.change).to_lowercase(),
            format!("{}{}", table.partitions, moves.collect::<String>()),
        );
        vec![
            name.clone(),
            change,
            table.format.clone(),
            table.columns.len().to_string(),
            table.partition_keys.join(", "),
            partitions,
            table.location.clone(),
        ]
    });
    if !report.tables.is_empty() {
        print(&grid(&["table", "", "format", "columns", "partitioned by", "partitions", "location"], rows));
    }
    let mut lines = Vec::new();
    for (name, table) in &report.tables {
        lines.extend(table.details.iter().map(|detail| format!("{name}: {detail}")));
        let columns: Vec<_> = table.columns.iter().map(|column| format!("{} {}", column.name, column.r#type)).collect();
        lines.extend((is_dry && table.change == Change::Created).then(|| format!("{name}: {}", columns.join(", "))));
    }
    lines.extend(
        report.left_out.iter().take(MOST_LEFT_OUT_SHOWN).map(|(place, reason)| format!("left out: {place}: {reason}")),
    );
    if let Some(more @ 1..) = report.left_out.len().checked_sub(MOST_LEFT_OUT_SHOWN) {
        lines.push(format!("left out: {more} more; --json lists them all"));
    }
    lines.extend(report.notices.iter().map(|notice| format!("notice: {notice}")));
    lines.extend(is_dry.then(|| "This was a dry run, so nothing was written".to_owned()));
    lines.iter().for_each(|line| say(line));
}

fn emit_jobs(file: &str, report: &CrawlReport, lake: &Lake) -> Result<()> {
    let (mut document, mut jobs) = (Map::new(), Map::new());
    for (name, table) in report.tables.iter().filter(|(_, table)| table.objects > 0 || table.from.is_some()) {
        let mut job = json!({"from": table.from.clone().unwrap_or(json!({"table": name}))});
        if !table.partition_keys.is_empty() {
            job["partition_by"] = json!(table.partition_keys);
        }
        jobs.insert(format!("{name}_parquet"), job);
    }
    document.insert("lake".into(), lake.url.clone().into());
    document.extend(lake.catalog.database().map(|database| ("database".into(), database.into())));
    document.insert("jobs".into(), jobs.into());
    yaml::write_new(file, &yaml::document(&document))
}
