//! Where a Parquet file's bytes go, with the one change that its footer needs.

use std::io::{self, BufWriter, Write};

use super::Sink;

/// A footer ends with the order of each leaf's bounds, a stop byte, its own length and `PAR1`.
const AFTER_ORDERS: usize = 9;
const TOTAL_ORDER: [u8; 3] = [0x2c, 0, 0];
const TYPE_DEFINED_ORDER: [u8; 3] = [0x1c, 0, 0];

pub(super) struct Output {
    sink: BufWriter<Counted>,
    footer: Option<Vec<u8>>,
}

impl Output {
    pub fn new(sink: Box<dyn Sink>) -> Self {
        Self { sink: BufWriter::with_capacity(256 << 10, Counted(sink, 0)), footer: None }
    }

    pub fn hold_footer(&mut self) {
        self.footer = Some(Vec::new());
    }

    /// Returns the file's size.
    ///
    /// The `parquet` crate says that floats are in IEEE 754's total order, which is so new that most readers then ignore
    /// their bounds. Ours hold no NaN, and so are true in the usual order too.
    pub fn finish(mut self, leaves: usize) -> io::Result<u64> {
        let mut footer = self.footer.unwrap_or_default();
        let end = footer.len().saturating_sub(AFTER_ORDERS);
        let orders = footer[..end].as_rchunks_mut().1.iter_mut().rev().take(leaves);
        orders.filter(|order| **order == TOTAL_ORDER).for_each(|order| *order = TYPE_DEFINED_ORDER);
        self.sink.write_all(&footer)?;
        let Counted(sink, size) = self.sink.into_inner().map_err(|error| error.into_error())?;
        sink.finish().map(|()| size)
    }
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match &mut self.footer {
            Some(footer) => footer.write(bytes),
            None => self.sink.write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        self.sink.flush()
    }
}

/// A sink, and the bytes written to it.
pub(crate) struct Counted(pub Box<dyn Sink>, pub u64);

impl Write for Counted {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes).inspect(|&written| self.1 += written as u64)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
