//! `inlay import`: a Glue Studio job, or a script's mapping list, as a jobs file.

mod draft;
mod script;
mod spark;
mod studio;
mod tokens;

use std::io::Read;

use inlay_lake::{Error, Result};

use self::draft::Draft;
use crate::Status;
use crate::arguments::{Common, Import};
use crate::output::{print, print_json, warn};
use crate::yaml::write_new;

/// Far more than any job's definition, so that a data file named by mistake isn't read whole.
const LONGEST_INPUT: u64 = 8 << 20;

pub fn import(arguments: &Import, common: &Common) -> Result<Status> {
    let (origin, text) = match (&arguments.glue_job, arguments.file.as_deref()) {
        (Some(name), _) => (format!("Glue job `{name}`"), inlay_aws::glue_job(name)?),
        (None, Some("-") | None) => read("standard input", Ok(std::io::stdin()))?,
        (None, Some(file)) => read(file, std::fs::File::open(file))?,
    };
    let draft = translate(text.trim_start_matches('\u{feff}'), arguments, common.database.as_deref())
        .map_err(|problem| Error::Usage(format!("{origin}: {problem}")))?
        .verified();
    let jobs_file = draft.to_yaml();
    if let Some(output) = &arguments.output {
        write_new(output, &jobs_file)?;
    }
    let Draft { notes, untranslated, .. } = &draft;
    if common.json {
        let complete = untranslated.is_empty();
        print_json(
            &serde_json::json!({"complete": complete, "jobs_file": jobs_file, "untranslated": untranslated, "notes": notes}),
        );
    } else if arguments.output.is_none() {
        print(jobs_file.trim_end());
    }
    notes.iter().for_each(|note| warn(&format!("note: {note}")));
    untranslated.iter().for_each(|gap| warn(&format!("not translated: {gap}")));
    Ok(if untranslated.is_empty() { Status::Done } else { Status::Failed })
}

fn translate(text: &str, arguments: &Import, database: Option<&str>) -> Result<Draft, String> {
    let lake = arguments.lake.as_deref();
    match (text.trim_start().starts_with('{'), arguments.from.as_deref()) {
        (true, None) => studio::translate(text, lake, database),
        (true, Some(_)) => Err("a Studio job names its own sources, so leave out --from".into()),
        (false, from) => script::translate(text, from, lake, database),
    }
}

fn read(origin: &str, input: std::io::Result<impl Read>) -> Result<(String, String)> {
    let mut bytes = Vec::new();
    let length = input.and_then(|input| input.take(LONGEST_INPUT + 1).read_to_end(&mut bytes));
    if length.map_err(|error| Error::Usage(format!("could not read {origin}: {error}")))? as u64 > LONGEST_INPUT {
        return Err(Error::Usage(format!("{origin} is over 8 MiB; give one job's JSON, or one mapping list")));
    }
    let text = String::from_utf8(bytes).map_err(|_| Error::Usage(format!("{origin} must be UTF-8")))?;
    Ok((origin.to_owned(), text))
}
