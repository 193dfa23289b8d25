//! Bytes to Arrow to partitioned Parquet. Synchronous, and ignorant of AWS and SQL.
//!
//! [`convert`] is the entry point. It reads objects (`read`), types their values (`value`) against a growing
//! [`schema`], routes rows to partitions ([`partition`]) and encodes them ([`write`]).

pub mod cast;
pub mod convert;
mod error;
pub mod export;
pub mod options;
pub mod orc_bridge;
pub mod partition;
mod pool;
mod quoting;
mod read;
pub mod schema;
mod value;
mod varint;
pub mod write;

pub use error::{Error, Result};
pub use read::{Bookmark, STREAMED_ENDING, Stretch, is_splittable, json_elements, json_members, pack_records};
pub use read::{
    Codec, FeedDescription, Fetch, Identified, LineDescription, NumberedFile, SKIPPED_FILES, StoredSchema,
    describe_feed, full_load_names, identify, inspect, is_full_load, read_table_file, stored_schema,
};
pub use value::{Rules, Written, any_of, impose_all};
