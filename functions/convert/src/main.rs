//! Turns each upload into Parquet as it is, and registers it in the catalog.

use std::process::ExitCode;

use inlay_aws::Function;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    inlay_aws::serve(Function::Convert, None)
}
