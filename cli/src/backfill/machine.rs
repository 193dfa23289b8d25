//! The executions of the stack's state machine.

use std::time::{Duration, SystemTime};

use aws_sdk_sfn::Client;
use aws_sdk_sfn::error::{ProvideErrorMetadata, SdkError};
use aws_sdk_sfn::types::ExecutionStatus;
use inlay_aws::{CONFIG, block_on, refused};
use inlay_lake::{Error, Result};
use serde_json::Value;

use crate::output::{counted, warn};

const LONGEST_PAUSE: Duration = Duration::from_secs(10);

pub struct Machine<'a> {
    client: Client,
    arn: &'a str,
}

impl<'a> Machine<'a> {
    pub fn new(arn: &'a str) -> Self {
        Self { client: Client::new(&CONFIG), arn }
    }

    /// Returns the ARN of an execution that does this work, which is a new one unless one is running.
    pub fn start_or_find(&self, mut work: Value, concurrency: u16) -> Result<String> {
        let stem = format!("{:016x}-", twox_hash::XxHash64::oneshot(0, work.to_string().as_bytes()));
        let request = self.client.list_executions().state_machine_arn(self.arn).status_filter(ExecutionStatus::Running);
        let running = self.checked(block_on(request.into_paginator().items().send().try_collect()))?;
        if let Some(same) = running.into_iter().find(|execution| execution.name.starts_with(&stem)) {
            return Ok(same.execution_arn);
        }
        work["concurrency"] = concurrency.into();
        let name = format!("{stem}{}", SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis());
        let request = self.client.start_execution().state_machine_arn(self.arn).name(name).input(work.to_string());
        Ok(self.checked(block_on(request.send()))?.execution_arn)
    }

    /// Returns the execution's output.
    pub fn follow(&self, execution: &str, place: &str) -> Result<String> {
        warn(&format!("{place}: following {execution}, which goes on if you stop this command"));
        let (mut pause, mut shown) = (Duration::from_millis(250), None);
        loop {
            let state = self.checked(block_on(self.client.describe_execution().execution_arn(execution).send()))?;
            match state.status {
                ExecutionStatus::Running | ExecutionStatus::PendingRedrive => {}
                ExecutionStatus::Succeeded => return Ok(state.output.unwrap_or_default()),
                status => {
                    let details = [Some(status.to_string()), state.error, state.cause];
                    let details = Vec::from_iter(details.into_iter().flatten()).join(": ");
                    return Err(Error::Transient(format!("the backfill ended early: {details}; what it loaded stays")));
                }
            }
            if let Some((done, listed)) =
                self.progress(execution)?.filter(|counts| shown.replace(*counts) != Some(*counts))
            {
                warn(&format!("  {done} of {} done", counted(listed as u64, "object")));
            }
            std::thread::sleep(pause);
            pause = (pause * 2).min(LONGEST_PAUSE);
        }
    }

    /// How many objects have been dealt with, and how many listed so far.
    fn progress(&self, execution: &str) -> Result<Option<(i64, i64)>> {
        let runs = self.checked(block_on(self.client.list_map_runs().execution_arn(execution).send()))?;
        let Some(run) = runs.map_runs.first() else { return Ok(None) };
        let run = self.checked(block_on(self.client.describe_map_run().map_run_arn(&run.map_run_arn).send()))?;
        Ok(run.item_counts.map(|items| (items.total - items.pending - items.running, items.total)))
    }

    fn checked<T, E: ProvideErrorMetadata + std::error::Error + 'static>(
        &self,
        reply: Result<T, SdkError<E>>,
    ) -> Result<T> {
        reply.map_err(|error| refused(error, &format!("use state machine {}", self.arn)))
    }
}
