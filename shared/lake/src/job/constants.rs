//! The columns that come from an object's key and arrival, and so are the same for all of its rows.

use inlay_engine::convert::Source;
use inlay_engine::options::Format;
use inlay_engine::partition::parse_folder;
use inlay_engine::schema::clean_name;

use super::{Job, Pattern, SourceSpec, arrival, feed_keys};
use crate::store::Object;

impl Job {
    /// The columns that a source's key supplies: its `k=v` folders, then the job's captures.
    pub fn constants(&self, url: &str) -> Vec<(String, String)> {
        let captures = self.patterns().find_map(|pattern| pattern.captures(url)).unwrap_or_default();
        let mut constants = folder_values(url);
        constants.extend(self.bare_folder_values(url));
        if constants.is_empty() {
            constants = self.feed_values(url);
        }
        constants.retain(|(name, _)| captures.iter().all(|(captured, _)| captured != name));
        constants.extend(captures);
        if self.has_folder_date && constants.iter().all(|(name, _)| name != arrival::FOLDER_DATE) {
            constants.extend(arrival::folder_date(url).map(|date| (arrival::FOLDER_DATE.to_owned(), date)));
        }
        constants
    }

    /// What the key of one of AWS's own deliveries says: its account, region and day, for example.
    pub(crate) fn feed_values(&self, url: &str) -> Vec<(String, String)> {
        let read = &self.spec.read;
        let applies = self.recognises_feeds && (!read.rules_out_feeds() || read.format == Some(Format::Parquet));
        if applies && self.spec.from.tables().next().is_none() { feed_keys::values(url) } else { Vec::new() }
    }

    /// One of its objects, as the engine reads it.
    pub fn source(&self, object: &Object) -> Source {
        let Object { url, version, size, modified } = object.clone();
        let mut constants = self.constants(&url);
        constants.extend(self.arrival_column().map(|name| (name, arrival::arrival_time(object))));
        Source { constants, url: url.into(), version, size, modified }
    }

    pub(crate) fn arrival_column(&self) -> Option<String> {
        self.spec.arrival_column.as_deref().map(clean_name)
    }

    /// Its gathered rows as a source. They have the columns of its key already.
    pub fn gathered_source(&self, object: &Object) -> Source {
        Source { constants: Vec::new(), ..self.source(object) }
    }

    /// A crawled table's folders may hold only the values of its keys, as in `2026/03/`.
    fn bare_folder_values(&self, url: &str) -> Vec<(String, String)> {
        let below = |(source, pattern): (&SourceSpec, &Pattern)| {
            let (folders, _) = url.strip_prefix(pattern.prefix())?.rsplit_once('/')?;
            let pairs = source.table()?.keys.iter().zip(folders.split('/'));
            let bare = pairs.filter(|(_, folder)| parse_folder(folder).is_none());
            Some(bare.map(|(key, folder)| (key.clone(), folder.to_owned())).collect())
        };
        self.sources().find_map(below).unwrap_or_default()
    }
}

/// The `k=v` folders of a key, by clean name. Of two with one name, the deeper counts.
pub(crate) fn folder_values(url: &str) -> Vec<(String, String)> {
    let folders = url.rsplit_once('/').map_or("", |(folders, _)| folders).split('/');
    let named = folders.filter_map(parse_folder).map(|(name, value)| (clean_name(name), value));
    named.filter(|(name, _)| !name.is_empty()).collect::<indexmap::IndexMap<_, _>>().into_iter().collect()
}
