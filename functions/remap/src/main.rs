//! Runs a job's steps on each upload, then partitions the result. The only function that links the SQL engine.

use std::process::ExitCode;

use inlay_aws::Function;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    inlay_aws::serve(Function::Remap, Some(inlay_transform::planner()))
}
