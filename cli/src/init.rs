//! `inlay init`: a first jobs file, from what a sample holds.
//!
//! In the file, `# ` starts a remark, and a `#` with no space after it starts a setting that is ready to switch on.

use clap::Args;
use inlay_engine::schema::{Column, Type};
use inlay_lake::job::{Pattern, resolve_file, resolve_source, table_name, table_name_for};
use inlay_lake::store::is_local;
use inlay_lake::{Error, Jobs, Result};
use inlay_transform::preview::{Preview, preview};

use crate::Status;
use crate::arguments::Common;
use crate::check::find_sample;
use crate::output::{counted, print_json, say};
use crate::yaml::{comment, scalar, write_new};

#[derive(Args)]
pub struct Arguments {
    /// A file, a folder, a quoted glob or an s3:// URL. It becomes the job's source, and its first object is read
    sample: String,
    /// Where to write the jobs file; it must not exist yet
    #[arg(long, short, value_name = "JOBS", default_value = "jobs.yaml")]
    output: String,
    /// Where the tables go
    #[arg(long, default_value = "lake/")]
    lake: String,
    /// The table's name [default: the sample's]
    #[arg(long)]
    table: Option<String>,
}

pub fn init(arguments: &Arguments, common: &Common) -> Result<Status> {
    let output = &arguments.output;
    let (base, own_url) = resolve_file(output)?;
    let lake = common.lake(&arguments.lake)?;
    let source = resolve_source("", &arguments.sample)?;
    let table = arguments.table.as_deref().map_or_else(|| table_name_for(&source), table_name)?;
    let head = head(&lake.url, common.database.as_deref(), &table, &source, [&base, &own_url])?;
    let jobs = Jobs::parse(&head, &base)?;
    let job = jobs.named(&table)?;
    let sample = lake.list_sources(&job)?.0.into_iter().find(|object| object.size > 0);
    let sample = sample.map_or_else(|| find_sample(&lake, &arguments.sample), Ok)?;
    let previewed = preview(&lake, &job, &sample);
    write_new(output, &(head + &suggestions(previewed.as_ref())))?;
    let previewed = previewed.map_err(|error| {
        Error::Permanent(format!("wrote {output}, but {} can't be read until you edit it: {error}", sample.url))
    })?;
    if common.json {
        print_json(&serde_json::json!({"jobs_file": output, "table": table, "sample": sample.url}));
    } else {
        let found = [(columns(&previewed).len() as u64, "column"), (previewed.counts.rows_in, "record")];
        let [columns, records] = found.map(|(count, noun)| counted(count, noun));
        say(&format!("Wrote {output}: table `{table}`, with {columns} from a sample of {records}"));
        say(&format!("Next: `inlay run {output}`"));
    }
    Ok(Status::Done)
}

/// The settings that are on. Paths start at `base`, the folder of the jobs file.
fn head(lake: &str, database: Option<&str>, table: &str, source: &str, [base, own]: [&str; 2]) -> Result<String> {
    let relative = |url: &str, base: &str| match url.strip_prefix(base) {
        Some("") => "./".to_owned(),
        rest => scalar(rest.unwrap_or(url)),
    };
    let pattern = Pattern::new(source, &[]).map_err(Error::Usage)?;
    // The lake, or the jobs file itself, may lie among the sources.
    let inside = [(lake, format!("{lake}t/0.parquet")), (own, own.to_owned())].into_iter();
    let inside = inside.filter(|(_, example)| pattern.matches(example));
    let excluded: Vec<_> =
        inside.filter_map(|(url, _)| Some(scalar(&Pattern::escape(url.strip_prefix(pattern.root())?)))).collect();
    let database = match database {
        Some(database) => format!("database: {}", scalar(database)),
        None if is_local(lake) => "# With an s3:// lake, `database: NAME` puts the tables in Glue, for Athena.".into(),
        None => {
            "# The Glue database, for Athena. Without one, the catalog is kept inside the lake.\n#database: analytics"
                .into()
        }
    };
    let exclude = if excluded.is_empty() {
        "#exclude: [\"**/draft/**\"]".into()
    } else {
        format!("exclude: [{}]", excluded.join(", "))
    };
    Ok(format!(
        "# `inlay check` finds mistakes in this file, and `inlay run` loads what is new or changed.
# A `#` with no space after it marks a setting: remove it to switch that on.

# Where the tables go: a folder or an s3:// prefix. Relative paths start at this file.
lake: {lake}
{database}

jobs:
  # The job's name is its table's.
  {table}:
    # A file, a folder, an s3:// prefix or a glob such as exports/*.csv.
    from: {from}
    {exclude}
",
        lake = relative(lake, base),
        table = scalar(table),
        from = relative(source, &Pattern::escape(base)),
    ))
}

fn columns(preview: &Preview) -> &[Column] {
    preview.tables.values().next().map_or(&[], |table| &table.columns)
}

/// The settings that are off. None of the sample's values is in them.
fn suggestions(preview: Result<&Preview, &Error>) -> String {
    let mut text =
        String::from("\n# The format, compression, delimiter and header are recognised. State what is misread.\n");
    let columns = preview.map_or(&[][..], columns);
    text += &match preview {
        Ok(preview) => preview.counts.notices.iter().map(|notice| comment(&format!("Note: {notice}"))).collect(),
        Err(error) => comment(&format!("The sample could not be read: {error}")),
    };
    text += if preview.is_ok() { "#read: {encoding: utf-8}\n" } else { "#read: {encoding: windows-1252}\n" };
    // A column that has held no value has no type to promise.
    let typed: Vec<_> = columns.iter().filter(|column| !matches!(column.ty, Type::Provisional(_))).collect();
    if let Some(first) = typed.first() {
        text += "\n# The sample's types. Left out, a type is inferred and can widen. Declared, it rejects records that don't fit.\n";
        text += "#columns:\n";
        text.extend(
            typed.iter().map(|column| format!("  #{}: {}\n", scalar(&column.name), scalar(&column.ty.to_string()))),
        );
        text += "\n# Work on each row, in order: select, rename, cast, filter, derive, join, mask and more.\n#steps:\n";
        // A clean name holds no quote.
        text += &format!("  #- filter: '\"{}\" is not null'\n", first.name);
    }
    if let Some(time) = typed.iter().find(|column| matches!(column.ty, Type::Date | Type::Timestamp)) {
        let key = scalar(&format!("{0}_date=date({0})", time.name));
        text += "\n# Folders that let a query skip files. The first load fixes them.\n";
        text += &format!("#partition_by: [{key}]\n");
    }
    text += "\n# Snappy by default. Zstandard is smaller, and slower to write.\n#write: {compression: zstd}\n";
    text += "\n# By default, rows stay when their source is deleted.\n#on_delete: remove\n";
    text.lines().map(|line| if line.is_empty() { "\n".into() } else { format!("    {line}\n") }).collect()
}
