//! Turns whatever the Parquet decoder makes of damaged bytes, a panic included, into one error.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use crate::{Error, Result};

thread_local! {
    static IS_DECODING: Cell<bool> = const { Cell::new(false) };
}

pub(super) fn damaged() -> Error {
    Error::BadObject("it is a Parquet file that is damaged or cut short; upload it again".into())
}

/// The decoder's own messages are dropped, because they may quote the file.
pub(super) fn decoding<T, E>(decode: impl FnOnce() -> std::result::Result<T, E>) -> Result<T> {
    static QUIET_HOOK: Once = Once::new();
    QUIET_HOOK.call_once(|| {
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            if !IS_DECODING.get() {
                usual(panic);
            }
        }));
    });
    IS_DECODING.set(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(decode));
    IS_DECODING.set(false);
    outcome.ok().and_then(std::result::Result::ok).ok_or_else(damaged)
}
