use std::io;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Sorted by who is at fault. No message holds the contents of a record, so all are safe to log.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The object will never load until it or the job is mended.
    #[error("{0}")]
    BadObject(String),
    /// The store failed while the object was being read.
    #[error(transparent)]
    Source(io::Error),
    /// Output could not be written, which fails the whole batch.
    #[error(transparent)]
    Output(#[from] io::Error),
}

impl From<arrow::error::ArrowError> for Error {
    fn from(error: arrow::error::ArrowError) -> Self {
        match error {
            arrow::error::ArrowError::IoError(_, cause) => Self::Output(cause),
            other => Self::Output(io::Error::other(other)),
        }
    }
}

impl From<parquet::errors::ParquetError> for Error {
    fn from(error: parquet::errors::ParquetError) -> Self {
        match error {
            parquet::errors::ParquetError::External(cause) => {
                Self::Output(cause.downcast::<io::Error>().map_or_else(io::Error::other, |cause| *cause))
            }
            other => Self::Output(io::Error::other(other)),
        }
    }
}
