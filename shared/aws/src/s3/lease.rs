//! A lease is an object that its owner keeps rewriting. Most batches end before the first beat, and pay nothing.

use std::time::Duration;

use bytes::Bytes;
use chrono::{DateTime, TimeDelta, Utc};
use inlay_lake::store::Condition;
use tokio::sync::oneshot;
use tokio::task::JoinHandle;
use tokio::time::timeout;

use super::{Address, S3Store};
use crate::sdk::{RUNTIME, block_on};

const BEAT: Duration = Duration::from_secs(5);
/// Three beats, so that one slow or lost write doesn't cost the lease.
const TERM: TimeDelta = TimeDelta::seconds(15);

pub(super) fn is_recent(sign_of_life: DateTime<Utc>) -> bool {
    Utc::now() - sign_of_life < TERM
}

pub(super) struct Heartbeat {
    /// Dropping this stops the task.
    running: Option<oneshot::Sender<()>>,
    task: JoinHandle<()>,
}

impl Heartbeat {
    pub(super) fn start(store: S3Store, address: Address) -> Self {
        let (running, mut stopped) = oneshot::channel();
        let task = RUNTIME.spawn(async move {
            while timeout(BEAT, &mut stopped).await.is_err() {
                // A missed beat can only let a rival step in early, which is safe.
                timeout(BEAT, store.put_object(&address, Bytes::new(), &Condition::Always)).await.ok();
            }
        });
        Self { running: Some(running), task }
    }
}

impl Drop for Heartbeat {
    /// Waits for a beat in flight, which could otherwise land after the owner has cleaned up.
    fn drop(&mut self) {
        self.running = None;
        block_on(&mut self.task).ok();
    }
}
