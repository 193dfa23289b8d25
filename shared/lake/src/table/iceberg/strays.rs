//! An engine that rewrites an adopted file drops its footer. Its rows then have no source, and would stay beside those
//! that replace them. So the rows that are found for a source of the Hive table are counted against the ledger.

use std::collections::BTreeMap;

use inlay_engine::schema::SOURCE_COLUMN;

use crate::iceberg::{LiveFile, Table, field_id};
use crate::ledger::{Batch, Outcome};
use crate::store::Condition;
use crate::table::Replaced;
use crate::{Error, Lake, Result, records};

/// An id that sorts after those of the batches which loaded the Hive table.
pub(super) const ADOPTED: &str = "inlay.adopted";

/// The name of a Hive table's file starts with it.
pub(super) fn batch_of(url: &str) -> &str {
    url.rsplit('/').next().and_then(|name| name.split('-').next()).unwrap_or_default()
}

impl Lake {
    /// The ledger counts a source's rows in all of its batch's tables together, so it must learn this table's share.
    pub(super) fn note_adopted_rows(&self, table_id: &str, files: &[String]) -> Result<()> {
        let mut by_batch: BTreeMap<_, Vec<_>> = BTreeMap::new();
        files.iter().for_each(|url| by_batch.entry(batch_of(url)).or_default().push(url));
        let note = |id: &str, files: &[&String]| {
            let url = self.done_url(table_id, id);
            let found = records::read::<Batch>(&*self.store, &url)?;
            let Some((mut batch, version)) = found.filter(|(batch, _)| batch.tables.len() > 1) else { return Ok(()) };
            batch.sources.iter_mut().for_each(|entry| entry.rows_adopted = Some(0));
            for file in files {
                let Some(file) = self.store.head(file)? else { continue };
                for run in self.store.footer(&file)?.provenance.into_iter().flat_map(|from| from.runs) {
                    if let Some(at) = batch.position(&run.source) {
                        *batch.sources[at].rows_adopted.get_or_insert(0) += run.rows;
                    }
                }
            }
            records::write(&*self.store, &url, &batch, Condition::Version(version)).map(drop)
        };
        self.store.try_each(by_batch, |(id, files)| records::retry(&*self.store, || note(id, &files))).map(drop)
    }
}

pub(super) fn was_hive(table: &Table, earlier: &Replaced) -> bool {
    table.property(ADOPTED).is_some_and(|adopted| earlier.batch.id.as_str() < adopted)
}

/// Fails if some of the sources' rows weren't `found`, and the table has rows without a source.
pub(super) fn check_found(table: &Table, files: &[LiveFile], replaced: &[&Replaced], found: u64) -> Result<()> {
    let has_fed =
        |earlier: &&&Replaced| earlier.batch.tables.iter().any(|fed| fed.name == table.name() && !fed.files.is_empty());
    let entries = replaced
        .iter()
        .filter(has_fed)
        .flat_map(|earlier| earlier.positions().into_iter().map(|position| &earlier.batch.sources[position as usize]));
    let (mut expected, mut example) = (0, "");
    for entry in entries {
        if let Outcome::Loaded { rows, .. } = entry.outcome {
            // Without its share, the count for all tables errs on the safe side.
            (expected, example) = (expected + entry.rows_adopted.unwrap_or(rows), &entry.url);
        }
    }
    let source = field_id(&table.columns_named([SOURCE_COLUMN])?[0]);
    let has_strays =
        |file: &LiveFile| !table.is_adopted(&file.data) && file.data.file.null_value_counts().get(&source) != Some(&0);
    if found >= expected || !files.iter().any(has_strays) {
        return Ok(());
    }
    Err(Error::Permanent(format!(
        "another engine has rewritten adopted files of `{}`, so the old rows of {example} can't be found; run \
         `inlay drop`, and load the table again",
        table.name()
    )))
}
