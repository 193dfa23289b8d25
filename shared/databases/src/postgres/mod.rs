//! PostgreSQL as a source (`source`, `pass`, `columns`, `window`, `floor`), as a target (`target`, `fit`, `copy`),
//! and for a crawl (`tables`).

mod columns;
mod connect;
mod copy;
mod fit;
mod floor;
mod pass;
mod source;
mod tables;
mod target;
mod tls;
mod window;

use std::collections::{BTreeMap, BTreeSet};
use std::error::Error as _;

use inlay_lake::Error;
use postgres::Client;
use postgres::error::DbError;

pub(crate) use self::connect::begin;
pub(crate) use self::fit::type_for;
pub(crate) use self::source::{load, probe_source};
pub(crate) use self::tables::describe;
pub(crate) use self::target::send;

/// The source's types that the lake holds as text, by column, for a target table that is still to be made.
type SourceTypes = BTreeMap<String, String>;

/// What a target needs to know of a PostgreSQL source.
#[derive(Default)]
pub(crate) struct Origin {
    types: SourceTypes,
    /// Its `database_id`, and the tables there that its columns come from.
    database: String,
    tables: BTreeSet<u32>,
}

/// The same by whichever name a server is reached. A clone of it, which shares its system identifier, has another.
fn database_id(client: &mut Client) -> Result<String, Error> {
    let id = client.query_one("SELECT pg_postmaster_start_time()::text || current_database()::text", &[]);
    Ok(id.map_err(failure)?.get(0))
}

/// Sorts a failure by what to do next.
fn failure(error: postgres::Error) -> Error {
    let Some(refusal) = error.as_db_error() else {
        let causes = std::iter::successors(error.source(), |&cause| cause.source());
        let message = causes.fold(format!("PostgreSQL: {error}"), |message, cause| format!("{message}: {cause}"));
        let cause = error.source().and_then(|cause| cause.downcast_ref::<std::io::Error>());
        // That is how a certificate is refused.
        let is_network = cause.is_some_and(|cause| cause.kind() != std::io::ErrorKind::InvalidData);
        return if is_network || error.is_closed() { Error::Transient(message) } else { Error::Permanent(message) };
    };
    let message = format!("PostgreSQL: {}", without_values(refusal));
    match refusal.code().code().get(..2) {
        // The connection, a deadlock, resources, a lock, or the operator.
        Some("08" | "40" | "53" | "57") => Error::Transient(message),
        _ if *refusal.code() == postgres::error::SqlState::LOCK_NOT_AVAILABLE => Error::Transient(message),
        _ => Error::Permanent(message),
    }
}

/// The server quotes the value that it refuses, and our errors hold no part of a record.
fn without_values(refusal: &DbError) -> String {
    let mut message = refusal.message().to_owned();
    if let Some((first, last)) = message.find('"').zip(message.rfind('"'))
        && refusal.code().code().starts_with("22")
    {
        message.replace_range(first..=last, "(a value)");
    }
    let place = refusal.where_().and_then(|context| context.lines().find(|line| line.starts_with("COPY ")));
    let column = place.and_then(|place| Some(place.split(": ").next()?.split_once(", column ")?.1));
    column.map_or(message.clone(), |column| format!("column `{column}`: {message}"))
}
