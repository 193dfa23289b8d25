//! Jobs, stores, catalogs and the commit protocol.
//!
//! A [`Lake`] takes a [`Job`] and some objects through claim, stage, commit and finish (`load`), keeping a receipt for
//! each source (`ledger`) and one record for each table (`table`). `docs/architecture.md` argues why that is exactly once.

pub mod admin;
pub mod catalog;
mod error;
pub mod history;
pub mod iceberg;
pub mod job;
mod lake;
mod ledger;
mod load;
pub mod records;
mod report;
pub mod store;
pub mod stream;
mod table;

pub use error::{Error, Result};
pub use job::{Function, Job, Jobs};
pub use lake::{Lake, Options, Planner, Progress};
pub use load::{Account, Gather, Gathered, Readable};
pub use report::{Failure, Report};
pub use table::{CompactOptions, Compaction, Published, is_visible, original_url};
