//! Finds the batches that are pending, and a table's newest that are done.

use chrono::TimeDelta;

use crate::ledger::Batch;
use crate::{Lake, Result, records};

/// A batch's id starts with its time, in this many hexadecimal digits of milliseconds.
const TIME_DIGITS: usize = 12;
/// Ids that share this many were made within about 17 minutes.
const FINEST_DIGITS: usize = 7;
/// How far a writer's clock may be ahead of ours.
const SKEW: TimeDelta = TimeDelta::minutes(10);
const PAGE: usize = 1000;

impl Lake {
    /// The URLs of the newest records, oldest first, and whether there may be older ones.
    ///
    /// A store lists only forwards. So a long ledger is listed by the times that its ids start with, in ever wider
    /// spans, and the cost follows `most` and not the ledger's length.
    pub(super) fn newest_batches(&self, table_id: &str, most: usize) -> Result<(Vec<String>, bool)> {
        let folder = self.ledger_folder(table_id) + "batches/";
        let first = self.store.list(&folder).take(PAGE).map(|object| Ok(object?.url));
        let mut urls = first.collect::<Result<Vec<_>>>()?;
        if urls.len() == PAGE {
            let now = (self.store.now() + SKEW).timestamp_millis();
            for digits in (0..=FINEST_DIGITS).rev() {
                let span = now >> (4 * (TIME_DIGITS - digits));
                let spans = [span - 1, span].map(|span| format!("{folder}{span:0digits$x}"));
                let prefixes = if digits == 0 { std::slice::from_ref(&folder) } else { &spans };
                urls = self.store.try_each(prefixes, |prefix| self.store.urls_under(prefix))?.concat();
                if urls.len() > most {
                    break;
                }
            }
        }
        urls.retain(|url| url.ends_with(".json"));
        urls.sort();
        let older = urls.len().saturating_sub(most);
        Ok((urls.split_off(older), older > 0))
    }

    /// Leaves out those that are gone.
    pub(super) fn read_batches(&self, urls: &[String]) -> Result<Vec<Batch>> {
        let found = self.store.try_each(urls, |url| records::read::<Batch>(&*self.store, url))?;
        Ok(found.into_iter().flatten().map(|(batch, _)| batch).collect())
    }

    pub(crate) fn read_pending(&self) -> Result<Vec<Batch>> {
        self.read_batches(&Vec::from_iter(self.pending_batches()?.iter().map(|id| self.pending_url(id))))
    }

    /// Each with whether its owner is still at work.
    pub(super) fn unfinished_batches(&self) -> Result<Vec<(Batch, bool)>> {
        self.store.try_each(self.read_pending()?, |batch| {
            let is_alive = self.store.is_leased(&self.lease_url(&batch.id), batch.opened)?;
            Ok((batch, is_alive))
        })
    }
}
