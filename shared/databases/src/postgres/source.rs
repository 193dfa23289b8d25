//! A table or a query as a job's source.

use std::sync::Arc;

use inlay_engine::schema::{Type, clean_name};
use inlay_lake::job::databases::PostgresSource;
use inlay_lake::{Error, Job, Lake, Report, Result};
use postgres::types::Type as Pg;
use postgres::{Client, Statement};

use super::columns::Reading;
use super::pass::Pass;
use super::window::Window;
use super::{Origin, connect, database_id, failure};
use crate::extract::Slot;
use crate::sql::{list, qualified, subquery};

/// What a job reads.
pub(super) struct Relation {
    /// For `FROM`. It names the columns `c0`, `c1` and so on, since their own names may repeat.
    pub sql: String,
    pub described: Statement,
}

pub(crate) fn load(lake: &Lake, job: &Arc<Job>, source: &PostgresSource, origin: &mut Origin) -> Result<Report> {
    let mut client = connect::begin(&source.connection, "READ ONLY")?;
    let relation = Relation::of(&mut client, source)?;
    let columns = relation.described.columns();
    origin.database = database_id(&mut client)?;
    origin.tables.extend(columns.iter().filter_map(postgres::Column::table_oid));
    let mut window =
        source.incremental.is_some().then(|| Window::open(lake, job, source, &relation, &mut client)).transpose()?;
    let slot = window.as_ref().map_or_else(|| Slot::for_full_read(lake, job), |window| Ok(window.slot.clone()))?;
    let (mut readings, mut report): (Vec<_>, _) = (columns.iter().map(Reading::of).collect(), Report::default());
    let pass = loop {
        let pass = Pass::read(&mut client, job, &relation, &readings, window.as_mut())?;
        if pass.misfits.is_empty() {
            break pass;
        }
        for &at in &pass.misfits {
            let (name, was) = (columns[at].name(), std::mem::replace(&mut readings[at], Reading::text()).ty);
            if was == Type::String {
                return Err(Error::Permanent(format!("column `{name}` holds bytes that aren't UTF-8")));
            }
            report.notice(format!("`{name}` holds a value that no {was} can, so it is read as text"));
        }
    };
    drop(client);
    for (column, _) in columns.iter().zip(&readings).filter(|(_, reading)| reading.ty == Type::String) {
        let name = clean_name(column.name());
        if *column.type_() == Pg::NUMERIC && job.spec.columns.keys().all(|path| path.flat_name() != name) {
            report
                .notice(format!("numeric `{name}` is kept as text, with every digit; `columns` can declare a decimal"));
        }
        if [Pg::JSON, Pg::JSONB, Pg::NUMERIC].contains(column.type_()) {
            origin.types.insert(name, column.type_().name().to_owned());
        }
    }
    let Pass { writer, hash, rows, .. } = pass;
    let file = writer.into_inner().map_err(inlay_engine::Error::from)?;
    report.add(match window {
        Some(window) => window.load(file, rows)?,
        None => slot.load(lake, job, file, hash.version())?,
    });
    Ok(report)
}

pub(crate) fn probe_source(source: &PostgresSource) -> Result<()> {
    let mut client = connect::begin(&source.connection, "READ ONLY")?;
    let relation = Relation::of(&mut client, source)?;
    client.execute(&format!("SELECT * FROM {} LIMIT 0", relation.sql), &[]).map(drop).map_err(failure)
}

impl Relation {
    fn of(client: &mut Client, source: &PostgresSource) -> Result<Self> {
        let inner = match (&source.table, &source.query) {
            (Some(table), _) => qualified(source.schema.as_deref(), table),
            (None, query) => subquery(query.as_deref().unwrap_or_default()),
        };
        let described = client.prepare(&format!("SELECT * FROM {inner} AS t")).map_err(failure)?;
        let sql = format!("{inner} AS t({})", list((0..described.columns().len()).map(|at| format!("c{at}"))));
        Ok(Self { sql, described })
    }
}
