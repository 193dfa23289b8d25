//! The settings of a job that the engine acts on. Their doc comments become the jobs file's JSON Schema.

use bytesize::ByteSize;
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::schema::FieldPath;

/// How to read a source. Whatever is left out is recognised from the contents.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ReadOptions {
    pub format: Option<Format>,
    /// The character between fields.
    pub delimiter: Option<char>,
    /// The character around fields, or `none`.
    pub quote: Option<String>,
    /// A label such as `windows-1252` or `utf-16le`. The default is UTF-8, or what a byte order mark says.
    pub encoding: Option<String>,
    /// Whether the first line names the columns, or the names for a file that has no such line.
    pub header: Option<Header>,
    /// Lines to pass over before the header.
    pub skip: Option<usize>,
    /// The decimal mark: `.` or `,`.
    pub decimal: Option<char>,
    /// The mark between groups of three digits.
    pub thousands: Option<char>,
    /// The words that mean null, in every column. They replace the default words.
    pub nulls: Option<Vec<String>>,
    /// How to read dates such as 03/04/2024.
    pub date_order: Option<DateOrder>,
    /// The XML element that is a row.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub row_tag: Option<String>,
    /// What starts the names of XML attributes. The default is `_`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attribute_prefix: Option<String>,
    /// The name for the text of an XML element that also has attributes or children. The default is `_VALUE`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value_tag: Option<String>,
    /// The sheets of a workbook to read, by name. `*` stands for any characters.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sheet: Option<String>,
    /// The members of a zip archive to read, by name. `*` stands for any characters.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub members: Option<String>,
    /// Joda patterns or `millis`, tried in order for each declared timestamp that has no `format` of its own.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub timestamp_formats: Vec<String>,
    /// For a column, the top-level key or header that fills it.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub key_mappings: IndexMap<String, String>,
    /// Whether `key_mappings` tells `id` from `ID`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub case_sensitive: bool,
    /// Where a JSON document keeps its records, such as `$.Records[*]`.
    pub records: Option<String>,
    /// A grok pattern that each whole line matches, such as `%{IP:client} %{INT:bytes:long}`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub grok: Option<String>,
    /// More patterns for `grok`, by name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub patterns: Option<std::collections::BTreeMap<String, String>>,
    /// A regular expression that each whole line matches. Its groups are the columns.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub regex: Option<String>,
    /// The width of each field of a line, in characters. `header` names them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub widths: Option<Vec<usize>>,
}

impl ReadOptions {
    /// Finds the mistakes that the types alone don't rule out.
    pub fn validate(&self) -> Result<(), String> {
        crate::value::any_of(&self.timestamp_formats)?;
        let is_separator = |c: char| c.is_ascii() && !matches!(c, '\n' | '\r' | '\0');
        if self.delimiter.is_some_and(|c| !is_separator(c) || self.quote_byte().flatten() == Some(c as u8)) {
            return Err("`delimiter` must be one ASCII character other than the quote or a line break".into());
        }
        if self.quote.as_deref().is_some_and(|q| q != "none" && !(q.len() == 1 && q.chars().all(is_separator))) {
            return Err("`quote` must be one ASCII character, or `none`".into());
        }
        if self.decimal.is_some_and(|mark| !matches!(mark, '.' | ',') || self.thousands == Some(mark)) {
            return Err("`decimal` must be `.` or `,`, and differ from `thousands`".into());
        }
        if self.thousands.is_some_and(|mark| !".,' \u{a0}\u{202f}".contains(mark)) {
            return Err("`thousands` must be `,`, `.`, `'` or a space".into());
        }
        if let Some(label) = self.encoding.as_ref().filter(|_| self.charset().is_none()) {
            return Err(format!("`encoding: {label}` is unknown; use a label such as `windows-1252` or `utf-16le`"));
        }
        crate::read::Pattern::of(self)?;
        self.records.as_deref().map_or(Ok(()), |path| crate::read::json::parse_records_path(path).map(drop))
    }

    /// `Some(None)` turns quoting off.
    pub(crate) fn quote_byte(&self) -> Option<Option<u8>> {
        self.quote.as_deref().map(|quote| quote.bytes().next().filter(|_| quote != "none"))
    }

    pub(crate) fn charset(&self) -> Option<&'static encoding_rs::Encoding> {
        let label = self.encoding.as_deref()?.replace("latin-", "latin");
        encoding_rs::Encoding::for_label_no_replacement(label.as_bytes())
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    Csv,
    Tsv,
    #[serde(alias = "jsonl", alias = "ndjson")]
    Json,
    Parquet,
    Cloudtrail,
    #[serde(rename = "vpc_flow")]
    VpcFlow,
    Alb,
    Nlb,
    #[serde(alias = "elb")]
    Clb,
    Cloudfront,
    #[serde(rename = "s3_access")]
    S3Access,
    #[serde(alias = "nginx", alias = "combined_apache")]
    Apache,
    #[serde(alias = "iis")]
    W3c,
    Syslog,
    #[serde(rename = "cloudwatch_logs")]
    CloudwatchLogs,
    Dynamodb,
    Avro,
    Orc,
    Xml,
    #[serde(alias = "xlsx", alias = "xls", alias = "ods")]
    Excel,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "true, false or a list of names")]
pub enum Header {
    Present(bool),
    Names(Vec<String>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum DateOrder {
    #[serde(alias = "DMY", alias = "day_first")]
    Dmy,
    #[serde(alias = "MDY", alias = "month_first")]
    Mdy,
}

/// How to write the table's files.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct WriteOptions {
    /// The table's own, or Parquet for a new table.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub format: Option<FileFormat>,
    /// Columns that get a bloom filter in each row group of a Parquet file.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub bloom_filters: Vec<FieldPath>,
    pub compression: Compression,
    pub timestamps: TimestampUnit,
    /// A file is closed once it has reached this size.
    #[schemars(with = "SizeSpelling")]
    #[serde(serialize_with = "exact_size")]
    pub file_size: ByteSize,
    /// An existing table keeps its own. A new one is `hive`, unless the job has `upsert`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub table_format: Option<TableFormat>,
    /// Whether a CSV field may hold a line break, which Athena misreads. Unstated, it may unless the table is in Glue.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub multiline: Option<bool>,
}

impl Default for WriteOptions {
    fn default() -> Self {
        Self {
            format: None,
            bloom_filters: Vec::new(),
            compression: Compression::Snappy,
            timestamps: TimestampUnit::Micros,
            file_size: ByteSize::mib(128),
            table_format: None,
            multiline: None,
        }
    }
}

impl WriteOptions {
    pub fn validate(&self) -> Result<(), String> {
        let needs_parquet = self.timestamps == TimestampUnit::Int96 || !self.bloom_filters.is_empty();
        if needs_parquet && self.format.unwrap_or_default() != FileFormat::Parquet {
            return Err("`bloom_filters` and `timestamps: int96` apply only to Parquet".into());
        }
        Ok(())
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum FileFormat {
    #[default]
    Parquet,
    Orc,
    Avro,
    #[serde(alias = "jsonl", alias = "ndjson")]
    Json,
    Csv,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Compression {
    Snappy,
    Zstd,
    Gzip,
    #[serde(alias = "uncompressed")]
    None,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum TimestampUnit {
    Micros,
    Millis,
    /// Microseconds, in the form that older Hive, Impala and Spark expect.
    Int96,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum TableFormat {
    Hive,
    Iceberg,
}

/// Input past these is refused.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// The longest record.
    #[schemars(with = "SizeSpelling")]
    #[serde(serialize_with = "exact_size")]
    pub record_size: ByteSize,
    /// The deepest nesting of objects and arrays.
    pub nesting: usize,
    /// The most columns in a table, counting those inside structs.
    pub columns: usize,
    /// The most partitions that one object may fill.
    pub partitions: usize,
    /// How many times larger than its compressed form an object may be, once it is past 128 MiB.
    pub expansion: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self { record_size: ByteSize::mib(32), nesting: 32, columns: 10_000, partitions: 10_000, expansion: 500 }
    }
}

impl Limits {
    /// Positions in a chunk are 32 bits, and recursion follows the nesting.
    pub fn validate(&self) -> Result<(), String> {
        if self.record_size > ByteSize::mib(256) || self.nesting > 100 {
            return Err("`limits.record_size` can be at most 256MiB, and `limits.nesting` at most 100".into());
        }
        Ok(())
    }
}

/// A number of bytes, or text such as `128MB`.
#[derive(JsonSchema)]
#[serde(untagged)]
#[expect(dead_code, reason = "only describes the two spellings")]
enum SizeSpelling {
    Bytes(u64),
    Text(String),
}

fn exact_size<S: serde::Serializer>(size: &ByteSize, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_u64(size.as_u64())
}
