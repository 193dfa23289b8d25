//! The progress bar. It is cleared when the lake that holds it is dropped.

use std::io::IsTerminal;
use std::sync::Arc;

use indicatif::{ProgressFinish, ProgressStyle};
use inlay_lake::Progress;

const STYLE: &str = "{wide_bar} {decimal_bytes} of {decimal_total_bytes}, {decimal_bytes_per_sec}, {eta} left";

pub struct ProgressBar(indicatif::ProgressBar);

impl ProgressBar {
    pub fn on_terminal() -> Option<Arc<dyn Progress>> {
        let style = std::io::stderr().is_terminal().then(|| ProgressStyle::with_template(STYLE).ok())??;
        Some(Arc::new(Self(indicatif::ProgressBar::new(0).with_style(style).with_finish(ProgressFinish::AndClear))))
    }
}

impl Progress for ProgressBar {
    fn expect(&self, bytes: u64) {
        if bytes > 0 {
            self.0.inc_length(bytes);
        }
    }

    fn advance(&self, bytes: u64) {
        // A second pass reads more than was expected.
        self.0.set_length(self.0.length().unwrap_or(0).max(self.0.position() + bytes));
        self.0.inc(bytes);
    }
}
