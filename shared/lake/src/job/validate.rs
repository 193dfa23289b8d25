//! The mistakes that show in a job's settings alone.

use inlay_engine::options::TableFormat;
use inlay_engine::partition::stored_columns;
use inlay_engine::schema::{Column, clean_name};

use super::{Job, OnDelete, OnOverwrite, steps};

impl Job {
    pub(super) fn validate(&self) -> Result<(), String> {
        self.check_streams()?;
        self.spec.read.validate()?;
        self.spec.limits.validate()?;
        self.spec.write.validate()?;
        if let Some(format) = self.spec.write.format.filter(|_| !self.has_steps()) {
            let whole = self.spec.columns.iter().filter(|(path, _)| path.0.len() == 1);
            let declared = whole.map(|(path, column)| Column::new(path.flat_name(), column.to_long().r#type.0));
            format.check(&stored_columns(
                &Vec::from_iter(declared),
                self.spec.partition_by.as_deref().unwrap_or_default(),
            ))?;
        }
        if self.spec.read.key_mappings.keys().chain(&self.spec.arrival_column).any(|name| clean_name(name).is_empty()) {
            return Err("a column in `key_mappings` or `arrival_column` needs a letter or a digit in its name".into());
        }
        let keys = self.spec.partition_by.as_deref().unwrap_or_default();
        if let Some((_, twice)) =
            keys.iter().enumerate().find(|(index, key)| keys[..*index].iter().any(|other| other.name == key.name))
        {
            return Err(format!("`partition_by` names `{}` twice", twice.name));
        }
        if self.patterns.is_empty() {
            return Err("`from` needs at least one source".into());
        }
        self.check_upsert()?;
        if self.spec.write.table_format == Some(TableFormat::Iceberg) {
            self.check_suits_iceberg()?;
        }
        if self.spec.on_overwrite == OnOverwrite::Append
            && self.spec.upsert.is_none()
            && self.spec.from.tables().next().is_some()
        {
            return Err("a table rewrites its files, so `on_overwrite: append` would double their rows".into());
        }
        if self.has_scope_all()
            && (self.spec.on_overwrite == OnOverwrite::Append || self.spec.on_delete == Some(OnDelete::Keep))
        {
            return Err(
                "with `scope: all` each run replaces the table, so neither `append` nor `keep` can apply".into()
            );
        }
        check_schedule(self.schedule())?;
        steps::check_scope(&self.spec.steps, self.spec.scope)?;
        steps::check_tables(&self.spec.steps, &self.table)?;
        self.rules(&[]).map(drop)
    }
}

pub(super) fn check_schedule(schedule: Option<&str>) -> Result<(), String> {
    let is_expression =
        |text: &&str| ["rate(", "cron("].iter().any(|start| text.starts_with(start)) && text.ends_with(')');
    let mistake = schedule.filter(|text| !is_expression(text));
    mistake.map_or(Ok(()), |schedule| {
        Err(format!("write the schedule `{schedule}` as `rate(1 hour)` or `cron(0 6 * * ? *)`"))
    })
}
