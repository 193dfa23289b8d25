//! Splits the rows of each upload into Hive partitions by their values.

use std::process::ExitCode;

use inlay_aws::Function;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    inlay_aws::serve(Function::Partition, None)
}
