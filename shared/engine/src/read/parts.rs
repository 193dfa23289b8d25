//! Reads the members of an archive, or the sheets of a workbook, one after another as one source.

use std::sync::Arc;

use super::source::{Known, Opened};
use super::{Chunk, SourceReader};
use crate::convert::{Habits, add_notices};
use crate::pool::Pool;
use crate::schema::Schema;
use crate::{Error, Result};

const MOST_LISTED: usize = 10;

pub(super) struct Parts<'a, F> {
    /// What messages call each part, such as "sheet `March`".
    labels: Vec<String>,
    open: F,
    current: usize,
    reader: Option<Box<dyn SourceReader + 'a>>,
    habits: Habits,
    notices: Vec<String>,
}

impl<'a, F: FnMut(usize, Known) -> Opened<'a> + 'a> Parts<'a, F> {
    pub fn open(labels: Vec<String>, mut open: F, (habits, columns): Known) -> Opened<'a> {
        let first = labels.first().map(|label| open(0, (habits, columns)).map_err(|error| within(label, error)));
        let reader = first.transpose()?;
        Ok(Box::new(Self { labels, open, current: 0, reader, habits: habits.clone(), notices: Vec::new() }))
    }

    fn read(&mut self, pool: &Pool, schema: &mut Arc<Schema>) -> Result<Option<Chunk>> {
        while let Some(mut reader) = self.reader.take() {
            let label = &self.labels[self.current];
            if let Some(mut chunk) = reader.next(pool, schema)? {
                chunk.bad.iter_mut().for_each(|bad| bad.reason += &format!(" (in {label})"));
                self.reader = Some(reader);
                return Ok(Some(chunk));
            }
            add_notices(&mut self.notices, reader.into_notices());
            if self.current + 1 < self.labels.len() {
                self.current += 1;
                self.reader = Some((self.open)(self.current, (&mut self.habits, schema))?);
            }
        }
        Ok(None)
    }
}

impl<'a, F: FnMut(usize, Known) -> Opened<'a> + 'a> SourceReader for Parts<'a, F> {
    fn next(&mut self, pool: &Pool, schema: &mut Arc<Schema>) -> Result<Option<Chunk>> {
        self.read(pool, schema).map_err(|error| within(&self.labels[self.current], error))
    }

    fn into_notices(self: Box<Self>) -> Vec<String> {
        self.notices
    }
}

fn within(label: &str, error: Error) -> Error {
    match error {
        Error::BadObject(message) => Error::BadObject(format!("{label}: {message}")),
        other => other,
    }
}

/// `*` stands for any characters, and case doesn't count.
pub(super) fn is_match(pattern: &str, name: &str) -> bool {
    let (pattern, name) = (pattern.trim().to_lowercase(), name.trim().to_lowercase());
    let mut pieces = pattern.split('*');
    let rest = pieces.next().and_then(|first| name.strip_prefix(first));
    let Some(last) = pieces.next_back() else { return rest == Some("") };
    let rest = rest.and_then(|rest| pieces.try_fold(rest, |rest, piece| Some(rest.split_once(piece)?.1)));
    rest.is_some_and(|rest| rest.ends_with(last))
}

pub(super) fn listed(names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let mut names = names.into_iter().map(|name| format!("`{}`", name.as_ref()));
    let first = names.by_ref().take(MOST_LISTED).collect::<Vec<_>>().join(", ");
    match names.count() {
        0 => first,
        more => format!("{first} and {more} more"),
    }
}
