//! Changes a column's type on request, which is the only way once a table has settled.

use inlay_engine::Rules;
use inlay_engine::cast::{parse, to_text};
use inlay_engine::partition::{PartitionKey, can_transform, stored_columns};
use inlay_engine::schema::{Column, FieldPath, Schema, Type, did_you_mean, join, needs_reread, needs_rewrite, visit};

use crate::table::TableRecord;
use crate::{Error, Lake, Report, Result};

impl Lake {
    /// The type must be wider than the column's, or the column must be text whose every value fits.
    pub fn retype(&self, table: &str, path: &FieldPath, ty: &Type) -> Result<Report> {
        let seen = self.existing_record(table)?;
        let wanted = retyped(&seen, table, path, ty)?;
        let mut widened = seen.columns.clone();
        join(&mut widened, &wanted);
        seen.file_format.check(&stored_columns(&wanted, &seen.keys)).map_err(Error::Usage)?;
        // The record knows nothing of the numbers that other engines have written.
        if needs_rewrite(&widened, &wanted) || (seen.iceberg.is_some() && *ty == Type::Double) {
            self.check_values_fit(table, &seen, &wanted, path, ty)?;
        }
        self.update_record(table, &seen.id, |record| {
            if record.type_epoch != seen.type_epoch && retyped(record, table, path, ty)? != record.columns {
                return Err(Error::Permanent(format!(
                    "the types of table `{table}` changed meanwhile; run the command again"
                )));
            }
            let mut next = TableRecord { columns: retyped(record, table, path, ty)?, ..record.clone() };
            let rereads = *ty == Type::String && needs_reread(&record.columns, &next.columns);
            let rewrites = needs_rewrite(&record.columns, &next.columns);
            self.note_change(record, &mut next, rewrites, rereads);
            // A job with steps learns its input again, now that its output may differ.
            next.inputs.clear();
            *record = next;
            Ok(())
        })?;
        let mut report = Report { tables: [table.to_owned()].into(), ..Report::default() };
        self.form(table, &seen).sync_catalog()?;
        self.repair(table, &mut report)?;
        Ok(report)
    }

    fn check_values_fit(
        &self,
        table: &str,
        record: &TableRecord,
        wanted: &Schema,
        path: &FieldPath,
        ty: &Type,
    ) -> Result<()> {
        // Reading as a float would round without complaint.
        let (mut may_round, dotted) = (false, path.to_string());
        visit(&mut record.columns.clone(), &mut |at, old| {
            may_round |= at == dotted && old.ty != Type::String && matches!(ty, Type::Float | Type::Double);
        });
        let Some(column) = wanted.iter().find(|column| column.name == path.0[0]) else { return Ok(()) };
        let refusal = |problem: String| Err(Error::Permanent(format!("table `{table}` is unchanged: {problem}")));
        self.form(table, record).check_column(&column.name, &|url, values| {
            let mut contract = Column::declared(&column.name, column.ty.clone(), None);
            let (parsed, misfits) = parse(values, &mut contract, &Rules::default())?;
            let rounds = may_round && to_text(&parsed)? != to_text(values)?;
            // Each file would be read on its own, and `1,250` could mean one thing here and another there.
            if column.ty.data_type().is_numeric() && to_text(values)?.value_data().contains(&b',') {
                return refusal(format!("`{path}` has commas; set `read.decimal` in the job, and run `inlay rebuild`"));
            }
            let has_grown = contract.ty.to_string() != column.ty.to_string();
            if !misfits.is_empty() || !record.file_format.holds(&parsed) || rounds || has_grown {
                return refusal(format!("{url} has a value of `{path}` that doesn't fit the type"));
            }
            Ok(())
        })
    }
}

fn retyped(record: &TableRecord, table: &str, path: &FieldPath, ty: &Type) -> Result<Schema> {
    let (mut columns, path) = (record.columns.clone(), path.to_string());
    let mut paths = Vec::new();
    visit(&mut columns, &mut |at, column| {
        if at == path && column.ty.to_string() != ty.to_string() {
            (column.ty, column.reading, column.native) = (ty.clone(), None, false);
        }
        paths.push(at.to_owned());
    });
    if record.keys.iter().any(|key| key.name == path) || record.declared.contains(&path) {
        return Err(Error::Usage(format!(
            "`{path}` is a partition key, or has its type from the catalog, so it can't be retyped here"
        )));
    }
    let unsuited = |key: &&PartitionKey| key.source.to_string() == path && !can_transform(key.function, ty);
    if let Some(key) = record.keys.iter().find(unsuited).filter(|_| record.iceberg.is_some()) {
        return Err(Error::Usage(format!("Iceberg can't make the partition key `{key}` from {ty}")));
    }
    if !paths.contains(&path) {
        let hint = did_you_mean(&path, paths.iter().map(String::as_str));
        return Err(Error::Usage(format!("table `{table}` has no column `{path}`{hint}")));
    }
    Ok(columns)
}
