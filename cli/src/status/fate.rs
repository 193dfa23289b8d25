//! What became of one object.

use std::sync::Arc;

use inlay_lake::history::{Fate, Verdict};
use inlay_lake::job::resolve_folder;
use inlay_lake::{Error, Job, Lake, Result};
use serde_json::json;

use super::MOST_SHOWN;
use crate::arguments::Common;
use crate::output::{counted, instant, print, print_json, say};

pub fn print_fate(lake: &Lake, jobs: &[Arc<Job>], object: &str, common: &Common) -> Result<()> {
    let url = resolve_folder("", object)?;
    let url = url.trim_end_matches('/');
    if object.ends_with('/') || std::path::Path::new(url).is_dir() {
        return Err(Error::Usage(format!("{object} is a folder; name one object, or none to see each job")));
    }
    let current = lake.store.head(url)?;
    let fates = lake.fate(jobs, url, current.as_ref())?;
    if common.json {
        print_json(&json!({"source": url, "exists": current.is_some(), "tables": fates}));
        return Ok(());
    }
    say(&format!("{url}{}", if current.is_some() { "" } else { " (no such object now)" }));
    fates.iter().for_each(|fate| say(&explain(fate).join("\n    ")));
    if fates.is_empty() {
        print(match (current, jobs) {
            (None, _) => "  No table has seen it. Check its spelling.",
            (Some(_), []) => "  No table has seen it. Give the jobs file to learn whether a job takes it.",
            (Some(_), _) => {
                "  No job takes it: it is outside each `from`, excluded, or named as a hidden or unfinished file."
            }
        });
    }
    Ok(())
}

fn explain(fate: &Fate) -> Vec<String> {
    let when = fate.at.map(|at| format!("{} UTC", instant(at))).unwrap_or_default();
    let verdict = match fate.state {
        Verdict::Waiting => "not loaded yet; `inlay run` loads it, and `inlay doctor` checks a deployment".to_owned(),
        Verdict::Loading => format!("being loaded, since {when}"),
        Verdict::Abandoned => format!("the run that took it at {when} died; `inlay sweep` finishes its work"),
        Verdict::Unfinished => format!("loaded in part, last at {when}; the sweep or `inlay run` loads the rest"),
        Verdict::Loaded => format!("loaded at {when}"),
        Verdict::Changed => format!("changed since the load at {when}; the next run or event loads it"),
        Verdict::Failed => format!("failed at {when}: {}", fate.message.as_deref().unwrap_or_default()),
        Verdict::Gone => "deleted, and none of its rows are in the table".to_owned(),
    };
    let mut lines = vec![format!("  {}: {verdict}", fate.table)];
    let whose = if matches!(fate.state, Verdict::Loaded | Verdict::Unfinished) { "" } else { " of an earlier version" };
    for (count, noun, files) in [(fate.rows, "row", &fate.files), (fate.rows_rejected, "reject", &fate.reject_files)] {
        if count > 0 {
            lines.push(format!("{}{whose}, written to {}", counted(count, noun), counted(files.len() as u64, "file")));
            lines.extend(files.iter().take(MOST_SHOWN).map(|file| format!("  {file}")));
        }
    }
    lines
}
