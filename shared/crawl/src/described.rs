//! Catalogs tables that a database describes, by the policies that apply to tables of files.

use std::collections::BTreeSet;

use inlay_engine::schema::{Schema, clean_name};
use inlay_lake::catalog::{CatalogColumn, CatalogTable, Crawled};
use inlay_lake::job::{CrawlerSpec, OnChange, table_name};
use inlay_lake::{Lake, Result};

use crate::CrawlReport;
use crate::entry::{DEPRECATED, retire, store};
use crate::merge::{merge, replace};

pub struct Database {
    /// `postgresql` or `dynamodb`, as in Glue.
    pub classification: &'static str,
    /// Starts the location of each of its tables.
    pub root: String,
    pub tables: Vec<Described>,
}

pub struct Described {
    pub name: String,
    pub location: String,
    /// By the database's own names.
    pub columns: Schema,
    /// What a job that reads it has under `from`.
    pub from: serde_json::Value,
}

pub fn register(
    lake: &Lake,
    spec: &CrawlerSpec,
    database: Database,
    is_dry: bool,
    report: &mut CrawlReport,
) -> Result<()> {
    let (catalog, Database { classification, root, tables }) = (&lake.catalog, database);
    let entries = lake.store.try_each(catalog.table_names()?, |name| catalog.table(&name))?;
    let mut taken: BTreeSet<_> = entries.iter().flatten().map(|entry| entry.name.clone()).collect();
    let mut own: Vec<_> =
        entries.into_iter().flatten().filter(|entry| entry.is_crawled() && entry.location.starts_with(&root)).collect();
    for Described { name, location, columns, from } in tables {
        let held = own.extract_if(.., |entry| entry.location == location).next();
        let stem = table_name(&format!("{}{}", spec.prefix, spec.table.clone().unwrap_or_else(|| clean_name(&name))))?;
        let mut entry = held.clone().unwrap_or_else(|| CatalogTable {
            name: free_name(stem, &mut taken),
            location,
            ..CatalogTable::default()
        });
        let parameters = [("classification".to_owned(), classification.to_owned())].into();
        let found = Crawled { columns: catalog_columns(&columns), parameters, ..Crawled::default() };
        let last = entry.crawled()?.unwrap_or_default();
        let mut revised = entry.clone();
        if held.is_none() || spec.on_change == OnChange::Replace {
            replace(&mut revised, &last, &found)
        } else {
            merge(&mut revised, &last, &found, false)
        }
        revised.set_crawled(&found)?;
        if held.is_some() && spec.on_change == OnChange::Log {
            report.note_withheld(&entry, &revised);
        } else {
            entry = revised;
        }
        entry.parameters.remove(DEPRECATED);
        if !is_dry {
            store(lake, held.as_ref(), &entry)?;
        }
        let told = report.note_entry(held.as_ref(), &entry);
        (told.format, told.from) = (classification.into(), Some(from));
    }
    own.into_iter().try_for_each(|gone| retire(lake, spec.on_delete, is_dry, gone, report))
}

fn catalog_columns(columns: &Schema) -> Vec<CatalogColumn> {
    let mut taken = BTreeSet::new();
    let named = columns.iter().zip(1..).map(|(column, number)| {
        let stem = Some(clean_name(&column.name)).filter(|name| !name.is_empty());
        CatalogColumn {
            name: free_name(stem.unwrap_or(format!("column_{number}")), &mut taken),
            r#type: column.ty.to_string(),
        }
    });
    named.collect()
}

fn free_name(stem: String, taken: &mut BTreeSet<String>) -> String {
    let numbered = (2..).map(|number| format!("{stem}_{number}"));
    std::iter::once(stem.clone()).chain(numbered).find(|name| taken.insert(name.clone())).unwrap_or_default()
}
