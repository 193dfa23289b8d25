//! Files from a Hive table of ours. They have no field ids, and their footers say where their rows came from.

use std::collections::VecDeque;
use std::sync::Arc;

use arrow::array::{ArrayRef, StringBuilder};
use arrow::buffer::BooleanBuffer;
use iceberg::spec::{MappedField, NameMapping, NestedField, Type};
use inlay_engine::schema::SOURCE_COLUMN;

use super::schema::NAME_MAPPING;
use super::{Entry, Table, store_url, unreadable};
use crate::Result;
use crate::table::is_our_file;

/// The values of the source column that are still to come, each with its number of rows.
pub(super) struct Sources(VecDeque<(String, usize)>);

impl Sources {
    pub fn take(&mut self, rows: usize) -> ArrayRef {
        let (mut values, mut left) = (StringBuilder::new(), rows);
        while left > 0
            && let Some((value, count)) = self.0.front_mut()
        {
            let taken = left.min(*count);
            values.append_value_n(&*value, taken);
            (left, *count) = (left - taken, *count - taken);
            self.0.pop_front_if(|(_, count)| *count == 0);
        }
        values.append_nulls(left);
        Arc::new(values.finish())
    }
}

impl Table {
    /// Our own files for Iceberg lie in the data folder.
    pub fn is_adopted(&self, entry: &Entry) -> bool {
        let path = entry.file.file_path();
        is_our_file(path) && !path.starts_with(&self.data_folder())
    }

    /// For all of an adopted file's rows, or for those in `only`.
    pub(super) fn sources_in_footer(&self, entry: &Entry, only: Option<&BooleanBuffer>) -> Result<Sources> {
        let path = entry.file.file_path();
        let object = self.store.head(&store_url(path))?.ok_or_else(|| self.gone(path))?;
        let provenance = self.store.footer(&object)?.provenance;
        let provenance =
            provenance.filter(|from| from.runs.iter().map(|run| run.rows).sum::<u64>() == entry.file.record_count());
        let provenance = provenance.ok_or_else(|| unreadable(path, "its footer doesn't list its rows' sources"))?;
        let mut start = 0;
        let runs = provenance.runs.iter().map(|run| {
            let rows = run.rows as usize;
            start += rows;
            let wanted = only.map_or(rows, |only| only.slice(start - rows, rows).count_set_bits());
            (format!("{} {}", provenance.batch, run.source), wanted)
        });
        Ok(Sources(runs.collect()))
    }

    /// The property that gives the current schema's ids to the columns of adopted files.
    pub fn name_mapping(&self) -> Result<(String, String)> {
        fn mapped(field: &NestedField) -> MappedField {
            let inside = match &*field.field_type {
                Type::Struct(members) => members.fields().iter().map(|member| mapped(member)).collect(),
                Type::List(list) => vec![mapped(&list.element_field)],
                Type::Map(map) => vec![mapped(&map.key_field), mapped(&map.value_field)],
                _ => Vec::new(),
            };
            MappedField::new(Some(field.id), vec![field.name.clone()], inside)
        }
        let fields = self.metadata.current_schema().as_struct().fields().iter();
        let mapping = NameMapping::new(fields.filter(|field| field.name != SOURCE_COLUMN).map(|f| mapped(f)).collect());
        let json = serde_json::to_string(&mapping).map_err(|error| unreadable(NAME_MAPPING, error))?;
        Ok((NAME_MAPPING.to_owned(), json))
    }
}
