//! The program that all the functions share.

mod event;
mod handler;
mod settings;

use std::process::ExitCode;
use std::sync::Arc;

use inlay_lake::{Function, Planner};
use lambda_runtime::{Diagnostic, LambdaEvent, service_fn};
use serde_json::{Value, json};

use crate::sdk::RUNTIME;
use handler::Handler;

/// Answers invocations until Lambda ends the process. Only a function with a `planner` can run a job's steps.
pub fn serve(function: Function, planner: Option<Arc<dyn Planner>>) -> ExitCode {
    match run(function, planner) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{}", json!({ "function": function.to_string(), "error": error.to_string() }));
            ExitCode::FAILURE
        }
    }
}

fn run(function: Function, planner: Option<Arc<dyn Planner>>) -> Result<(), lambda_runtime::Error> {
    // Built before the first event, so that a bad setting or jobs file fails at start-up.
    let handler = Arc::new(Handler::from_env(function, planner)?);
    RUNTIME.block_on(lambda_runtime::run(service_fn(|event: LambdaEvent<Value>| {
        let handler = handler.clone();
        async move {
            let handled = tokio::task::spawn_blocking(move || handler.handle(&event.payload, &event.context)).await;
            handled.unwrap_or_else(|panic| Err(Diagnostic::from(panic.to_string())))
        }
    })))
}
