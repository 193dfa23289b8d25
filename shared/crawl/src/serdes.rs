//! Chooses the SerDe that really reads some files, and keeps only the types that it parses.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use inlay_engine::inspect::{Dialect, Inspection};
use inlay_engine::options::{Header, ReadOptions};
use inlay_engine::schema::{Schema, Type, count_leaves, visit};
use inlay_lake::catalog::Storage;
use regex::{Captures, Regex};

use crate::kinds::line_up;
use crate::survey::Layout;

/// The compressions of whole files that Athena undoes, with the ending that it knows each by.
const COMPRESSIONS: [(&str, &str); 5] =
    [("gzip", ".gz"), ("zstd", ".zst"), ("bzip2", ".bz2"), ("hadoop-snappy", ".snappy"), ("hadoop-lz4", ".lz4")];

pub(crate) fn is_misnamed(url: &str, seen: &Inspection) -> bool {
    let by_ending = COMPRESSIONS.iter().find(|(_, ending)| url.ends_with(ending)).map(|(name, _)| *name);
    seen.lines.is_some() && seen.compression.as_deref() != by_ending
}

/// Fails with the reason if Athena has none.
pub(crate) fn storage(layouts: &[&Layout], columns: &mut Schema) -> Result<Storage, String> {
    let first = &layouts[0].seen;
    let refuse_if = |is_so: bool, reason: &str| if is_so { Err(reason.to_owned()) } else { Ok(()) };
    if let Some(lines) = first.lines {
        let is_misnamed = layouts.iter().any(|layout| layout.is_misnamed);
        refuse_if(is_misnamed, "their compression isn't one that it knows by the ending of their names")?;
        let all = || layouts.iter().filter_map(|layout| layout.seen.lines);
        let is_unlined = first.format != "cloudtrail" && all().any(|own| !own.hold_one_record);
        refuse_if(is_unlined, "they don't have one record on each line")?;
        refuse_if(all().any(|own| own.is_transcoded), "they aren't UTF-8")?;
        refuse_if(all().any(|own| own.skipped != lines.skipped), "their headers end on different lines")?;
    } else {
        refuse_if(layouts.iter().any(|layout| layout.seen.compression.is_some()), "they are compressed whole")?;
    }
    match (&*first.format, first.dialect) {
        ("parquet", _) => Ok(Storage::parquet()),
        ("orc", _) => Ok(Storage::orc()),
        // The SerDe reads each file into this schema, so it must be the one with the most fields.
        ("avro", _) => {
            let widest = layouts
                .iter()
                .map(|layout| &layout.seen)
                .max_by_key(|seen| count_leaves(&seen.columns))
                .unwrap_or(first);
            refuse_if(
                count_leaves(&widest.columns) < count_leaves(columns),
                "no one of their schemas has all of the fields",
            )?;
            Ok(Storage::avro(widest.avro_schema.as_deref().unwrap_or_default()))
        }
        ("cloudtrail", _) => Ok(Storage {
            input_format: "com.amazon.emr.cloudtrail.CloudTrailInputFormat".into(),
            ..Storage::text("org.apache.hive.hcatalog.data.JsonSerDe")
        }),
        ("grok" | "regex" | "widths", _) => pattern(&layouts[0].read, columns),
        ("json", _) => json(columns),
        (_, Some(dialect)) => csv(dialect, layouts, columns),
        (other, None) => first.regex.as_deref().map(Storage::regex).ok_or(format!("they are {other}")),
    }
}

fn csv(dialect: Dialect, layouts: &[&Layout], columns: &mut Schema) -> Result<Storage, String> {
    let widest = layouts.iter().max_by_key(|layout| layout.seen.columns.len());
    if !layouts.iter().all(|layout| widest.is_some_and(|widest| line_up(widest, layout))) {
        return Err("it reads CSV by position, and their columns are in different places".into());
    }
    let dialects = || layouts.iter().filter_map(|layout| layout.seen.dialect);
    match Vec::from_iter(dialects().filter_map(|dialect| dialect.quote).collect::<BTreeSet<_>>())[..] {
        [] => Ok(Storage::csv(dialect.delimiter)),
        [quote] => {
            // This SerDe reads times only as numbers, and fails on a number that is missing.
            let with_blanks: HashSet<_> = layouts.iter().flat_map(|layout| &layout.seen.with_blanks).collect();
            for column in columns {
                if matches!(column.ty, Type::Date | Type::Timestamp) || with_blanks.contains(&column.name) {
                    column.ty = Type::String;
                }
            }
            let storage = Storage::quoted_csv(dialect.delimiter, quote);
            Ok(if dialects().any(|dialect| dialect.has_backslash) { storage.with("escapeChar", '\0') } else { storage })
        }
        _ => Err("they use different quotes".into()),
    }
}

/// The SerDe folds case, and needs a mapping for each key that differs from its column in more than that.
fn json(columns: &mut Schema) -> Result<Storage, String> {
    let mut keys: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
    visit(columns, &mut |_, column| {
        keys.entry(column.name.clone()).or_default().extend(column.spellings.iter().map(|key| key.to_lowercase()));
    });
    let (mut storage, mut met) = (Storage::json_lines(), HashSet::new());
    for (name, keys) in keys {
        if keys.len() > 1 || !keys.iter().all(|key| met.insert(key.clone())) {
            return Err(format!("the key of `{name}` has several spellings, or differs from another only in case"));
        }
        if let Some(key) = keys.first().filter(|key| **key != name) {
            storage = storage.with(&format!("mapping.{name}"), key);
        }
    }
    Ok(storage)
}

/// For the lines that a classifier describes.
fn pattern(read: &ReadOptions, columns: &mut Schema) -> Result<Storage, String> {
    if let Some(grok) = &read.grok {
        let storage = Storage::text("com.amazonaws.glue.serde.GrokSerDe").with("input.format", grok);
        let own: Vec<_> = read.patterns.iter().flatten().map(|(name, regex)| format!("{name} {regex}")).collect();
        return Ok(if own.is_empty() { storage } else { storage.with("input.grokCustomPatterns", own.join("\n")) });
    }
    if let Some(widths) = read.widths.as_ref().filter(|_| read.header != Some(Header::Present(true))) {
        // The fields keep their padding, which no other type allows.
        columns.iter_mut().for_each(|column| column.ty = Type::String);
        return Ok(Storage::regex(
            &(widths.iter().map(|width| format!("(.{{0,{width}}})")).collect::<String>() + r"\s*"),
        ));
    }
    let regex = read.regex.as_deref().ok_or("its header would be read as a record")?;
    if Regex::new(regex).is_ok_and(|regex| regex.captures_len() != columns.len() + 1) {
        return Err("it makes a column of every group; write the others as `(?:...)`".into());
    }
    // Java takes fewer names for groups than we do, and the SerDe needs none.
    let names = Regex::new(r"\\.|\(\?P?<[^>]+>").map_err(|error| error.to_string())?;
    Ok(Storage::regex(&names.replace_all(regex, |found: &Captures| {
        if found[0].starts_with('(') { "(".into() } else { found[0].to_owned() }
    })))
}
