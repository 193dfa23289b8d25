//! Arrow to Parquet.
//!
//! Pages are encoded here, because that is where the time goes: `levels` flattens a column, `values` and
//! `dictionary` encode each leaf, `rle` packs small integers, and `pages` cuts them up for `compress` and `chunk`. The
//! `parquet` crate writes page headers and footers, and does all reading.

mod bloom;
mod bounds;
mod chunk;
mod compress;
mod dictionary;
mod estimate;
mod file;
mod gather;
mod iceberg;
mod indices;
mod int96;
mod levels;
mod open_files;
mod output;
mod pages;
mod rewrite;
mod rle;
mod rows;
mod snappy;
mod sort;
mod spill;
mod table;
mod values;
mod waiting;
mod whole;

use std::io::{self, Write};

pub(crate) use self::compress::Compressor;
pub(crate) use self::file::stored_field;
pub use self::file::{Provenance, Run};
pub use self::open_files::WrittenFile;
pub(crate) use self::output::Counted;
pub use self::rewrite::{StoredFile, read_rows, rewrite};
pub use self::rows::RowWriter;
pub(crate) use self::table::TableWriter;
pub use self::whole::WholeFile;

/// A file being written. It exists only once it is finished.
pub trait Sink: Write + Send {
    fn finish(self: Box<Self>) -> io::Result<()>;
}

impl Sink for std::fs::File {
    fn finish(self: Box<Self>) -> io::Result<()> {
        Ok(())
    }
}

/// Where a conversion puts its files until they are committed.
pub trait Staging {
    /// A new file, and the name that it will have.
    fn create(&self) -> io::Result<(String, Box<dyn Sink>)>;

    /// A finished file, for reading.
    fn fetch(&self, name: &str) -> io::Result<std::fs::File>;
}
