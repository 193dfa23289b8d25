//! Turns the places and names that users type into the one spelling that the ledger knows them by.

use std::path::{Component, Path, PathBuf};

use inlay_engine::schema::clean_name;

use super::Pattern;
use super::databases::without_passwords;
use crate::store::is_local;
use crate::{Error, Result};

const FORMAT_ENDINGS: [&str; 25] = [
    "gz", "gzip", "zst", "zstd", "csv", "tsv", "tab", "txt", "json", "jsonl", "ndjson", "parquet", "bz2", "snappy",
    "sz", "lz4", "zip", "avro", "orc", "xml", "xlsx", "xlsm", "xlsb", "xls", "ods",
];

/// A folder's URL, with its last slash. `base` is a folder's URL, or empty for the working directory.
pub fn resolve_folder(base: &str, place: &str) -> Result<String> {
    Ok(format!("{}/", resolve(base, place)?.trim_end_matches('/')))
}

/// The URLs of a file's folder and of the file itself, which needn't exist.
pub fn resolve_file(place: &str) -> Result<(String, String)> {
    let (folder, name) = place.split_at(place.rfind('/').map_or(0, |slash| slash + 1));
    let folder = resolve_folder("", folder)?;
    Ok((folder.clone(), folder + name))
}

/// A source's pattern, with its literal folder made absolute and canonical.
pub fn resolve_source(base: &str, source: &str) -> Result<String> {
    if source.contains("://") && !source.starts_with("s3://") {
        return Err(not_a_place(source));
    }
    // A file that exists is never taken for a glob, whatever is in its name.
    let exists =
        !source.contains("://") && (base.is_empty() || is_local(base)) && Path::new(base).join(source).exists();
    let (literal, glob) = if exists { (source.to_owned(), "") } else { Pattern::split(source) };
    let (folder, name_start) = match literal.rsplit_once('/') {
        _ if glob.is_empty() => (literal.as_str(), ""),
        Some((folder, name_start)) => (&literal[..=folder.len()], name_start),
        None => ("", literal.as_str()),
    };
    let resolved = resolve(base, folder)?;
    let is_bucket = resolved.strip_prefix("s3://").is_some_and(|rest| !rest.contains('/'));
    let is_folder = !glob.is_empty()
        || folder.ends_with('/')
        || is_bucket
        || (is_local(&resolved) && Path::new(&resolved).is_dir());
    let slash = if is_folder && !resolved.ends_with('/') { "/" } else { "" };
    Ok(Pattern::escape(&format!("{resolved}{slash}{name_start}")) + glob)
}

fn resolve(base: &str, place: &str) -> Result<String> {
    match (place.split_once("://"), base.strip_prefix("s3://")) {
        (Some(("s3", rest)), _) if !rest.is_empty() && !rest.starts_with('/') => Ok(place.to_owned()),
        (Some(_), _) => Err(not_a_place(place)),
        (None, Some(bucket_and_folder)) if !is_local(place) => {
            let joined = without_dots(&Path::new(bucket_and_folder).join(place));
            Ok(format!("s3://{}", joined.display()))
        }
        _ => {
            let absolute = std::path::absolute(Path::new(base).join(".").join(place))
                .map_err(|error| Error::from_io(&error, place))?;
            // Only the part that exists can have its links followed.
            let canonical = absolute.ancestors().find_map(|existing| {
                Some(without_dots(&existing.canonicalize().ok()?.join(absolute.strip_prefix(existing).ok()?)))
            });
            let url = canonical.unwrap_or(absolute).into_os_string().into_string();
            url.map_err(|_| Error::Usage(format!("the path to `{place}` isn't UTF-8")))
        }
    }
}

fn not_a_place(url: &str) -> Error {
    let advice = if url.starts_with("postgres") { "; a job reads a database with `from: {postgres: ...}`" } else { "" };
    Error::Usage(format!("`{}` must be a path, or a URL such as `s3://bucket/prefix/`{advice}", without_passwords(url)))
}

fn without_dots(path: &Path) -> PathBuf {
    path.components().fold(PathBuf::new(), |mut kept, component| {
        match component {
            Component::ParentDir => drop(kept.pop()),
            Component::CurDir => {}
            other => kept.push(other),
        }
        kept
    })
}

/// A table's name as the catalog stores it.
pub fn table_name(name: &str) -> Result<String> {
    let clean = clean_name(name);
    if clean.is_empty() || clean.starts_with('_') || clean.len() > 200 || name.contains(['/', '\\']) {
        return Err(Error::Usage(format!(
            "`{name}` can't name a table: use up to 200 letters, digits and `_`, and don't start with `_`"
        )));
    }
    Ok(clean)
}

/// The name of the source's file, or of its deepest folder that isn't a partition or a glob.
pub fn table_name_for(source: &str) -> Result<String> {
    let (literal, glob) = Pattern::split(source);
    let literal = if glob.is_empty() { &literal } else { literal.rsplit_once('/').map_or("", |(folder, _)| folder) };
    let mut name =
        literal.rsplit('/').find(|segment| !segment.is_empty() && !segment.contains('=')).unwrap_or_default();
    while let Some((stem, _)) =
        name.rsplit_once('.').filter(|(_, ending)| FORMAT_ENDINGS.contains(&ending.to_lowercase().as_str()))
    {
        name = stem;
    }
    table_name(clean_name(name).trim_start_matches('_'))
        .map_err(|_| Error::Usage(format!("no table name can be made from `{source}`; give one with --table")))
}
