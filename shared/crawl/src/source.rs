//! One of a crawler's sources: where it lies, and which files under it count.

use std::collections::BTreeSet;

use inlay_engine::options::ReadOptions;
use inlay_lake::admin::folders_above;
use inlay_lake::catalog::CatalogTable;
use inlay_lake::job::steps::ShortOr;
use inlay_lake::job::{Crawler, Pattern, Selection, SourceSpec};
use inlay_lake::store::is_local;
use inlay_lake::{Error, Lake, Result};

use crate::survey::fingerprint;

pub(crate) struct Source {
    /// Ends with `/`.
    pub root: String,
    pub selection: Selection,
    /// The table to keep up to date, if the source is one.
    pub existing: Option<CatalogTable>,
    pub survey_url: String,
    /// Stands for the settings that the survey's samples depend on.
    pub settings: String,
    /// Every file that Athena would read.
    pub visible: Pattern,
    pub selected: Pattern,
    classifiers: Vec<(Pattern, ReadOptions)>,
}

impl Source {
    pub fn open(lake: &Lake, crawler: &Crawler, from: &SourceSpec) -> Result<Self> {
        let spec = &crawler.spec;
        let ((root, only), existing) = match from {
            ShortOr::Short(files) => (root_of(lake, files)?, None),
            ShortOr::Long(source) => {
                let entry = existing_table(lake, &source.table)?;
                ((entry.location.clone(), entry.selection()?.only), Some(entry))
            }
        };
        let whole =
            |glob: &String| format!("{}{glob}{}", Pattern::escape(&root), if glob.ends_with('/') { "**" } else { "" });
        let except = spec.exclude.iter().map(whole).chain(own_output(lake, &root)?).collect();
        let selection = Selection { only, except };
        let mut classifiers = Vec::new();
        for classifier in &spec.classifiers {
            let files = Selection { only: classifier.files.as_ref().map(whole), except: Vec::new() };
            classifiers.push((files.under(&root)?, classifier.read.clone()));
        }
        let visible = Selection::default().under(&root)?;
        if let Some(entry) = &existing {
            classifiers.extend(entry.file_reading().ok().map(|reading| (visible.clone(), reading.read)));
        }
        let reads: Vec<_> = classifiers.iter().map(|(_, read)| read).collect();
        let identity = fingerprint(&(&crawler.name, from, &spec.prefix, &spec.table, lake.catalog.database()));
        Ok(Self {
            survey_url: format!("{}_inlay/crawls/{identity}.json", lake.url),
            settings: fingerprint(&(&root, &selection, &spec.classifiers, reads)),
            selected: selection.under(&root)?,
            root,
            selection,
            existing,
            visible,
            classifiers,
        })
    }

    pub fn read_options(&self, url: &str) -> ReadOptions {
        self.classifiers.iter().find(|(files, _)| files.matches(url)).map(|(_, read)| read.clone()).unwrap_or_default()
    }

    /// The outermost of the folders that hold those objects which are the source's.
    pub fn folders_of(&self, urls: &[String]) -> BTreeSet<String> {
        let own = urls.iter().filter(|url| self.selected.matches(url));
        let all: BTreeSet<&str> = own.filter_map(|url| folders_above(url).next_back()).collect();
        let is_outermost = |folder: &&&str| !folders_above(folder).rev().skip(1).any(|above| all.contains(above));
        all.iter().filter(is_outermost).map(|folder| (*folder).to_owned()).collect()
    }
}

/// Also returns the pattern, unless it means the whole folder.
fn root_of(lake: &Lake, files: &str) -> Result<(String, Option<String>)> {
    let pattern = Pattern::new(files, &[]).map_err(Error::Usage)?;
    let is_folder = pattern.is_bare_name() && lake.store.head(pattern.prefix())?.is_none();
    let root = if is_folder { format!("{}/", pattern.prefix()) } else { pattern.root().to_owned() };
    // A folder that isn't mounted must not pass for one whose files were all deleted.
    if is_local(&root) && !std::path::Path::new(&root).is_dir() {
        return Err(Error::Usage(format!("there is nothing to crawl at {}", pattern.prefix())));
    }
    let only = (!is_folder && files != Pattern::escape(&root)).then(|| files.to_owned());
    Ok((root, only))
}

pub(crate) fn existing_table(lake: &Lake, name: &str) -> Result<CatalogTable> {
    let entry = lake.existing_entry(name)?;
    if !entry.is_hive() || lake.is_loaded(name)? {
        return Err(Error::Usage(format!(
            "table `{name}` can't be crawled, because it is no Hive table of files or because jobs keep it up to date"
        )));
    }
    Ok(entry)
}

/// Globs of what the lake's jobs write under the root.
fn own_output(lake: &Lake, root: &str) -> Result<Vec<String>> {
    let mut folders = match lake.url.strip_prefix(root) {
        Some(below) if !below.is_empty() => vec![lake.url.clone()],
        _ if root.starts_with(&lake.url) => {
            lake.tables_with_ledger()?.iter().map(|name| format!("{}{name}/", lake.url)).collect()
        }
        _ => Vec::new(),
    };
    folders.retain(|folder| folder.starts_with(root) || root.starts_with(folder));
    Ok(folders.iter().map(|folder| Pattern::escape(folder) + "**").collect())
}
