//! `inlay query`: SQL over a lake's tables.

use std::io::Write;

use inlay_lake::Result;
use inlay_transform::query::Answer;

use crate::Status;
use crate::arguments::Common;
use crate::output::{counted, grid, print};

/// Aligning a column takes all of its values at once.
const MOST_ROWS_SHOWN: usize = 1000;

pub fn query(place: &str, sql: &str, common: &Common) -> Result<Status> {
    let answer = inlay_transform::query::query(&common.existing_lake(place)?, sql)?;
    if common.json { print_lines(answer) } else { print_grid(answer) }
}

fn print_lines(answer: Answer) -> Result<Status> {
    for page in answer {
        let mut lines = Vec::new();
        page?.write_json(&mut lines)?;
        match std::io::stdout().write_all(&lines) {
            // A reader that has gone, such as `head`, is no error.
            Err(error) if error.kind() == std::io::ErrorKind::BrokenPipe => break,
            outcome => outcome.map_err(|error| inlay_lake::Error::from_io(&error, "standard output"))?,
        }
    }
    Ok(Status::Done)
}

fn print_grid(answer: Answer) -> Result<Status> {
    let (columns, mut shown, mut rows) = (answer.columns(), Vec::new(), 0);
    for page in answer {
        let page = page?;
        rows += page.rows();
        shown.extend(page.first_rows(MOST_ROWS_SHOWN - shown.len())?);
    }
    print(&grid(&columns.iter().map(String::as_str).collect::<Vec<_>>(), shown));
    let rest = if rows > MOST_ROWS_SHOWN {
        format!(", the first {MOST_ROWS_SHOWN} shown; --json prints them all")
    } else {
        String::new()
    };
    print(&format!("({}{rest})", counted(rows as u64, "row")));
    Ok(Status::Done)
}
