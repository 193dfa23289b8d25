//! Jobs, stores, catalogs and the commit protocol.

pub mod catalog;
mod error;
pub mod store;

pub use error::{Error, Result};
