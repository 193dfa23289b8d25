//! Runs tasks on a fixed number of threads, of which the caller is one: it works on the queue while it waits.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;

use crossbeam_channel::{Receiver, Sender, bounded, select_biased, unbounded};

type Job = Box<dyn FnOnce() + Send>;

pub(crate) struct Pool {
    threads: usize,
    submit: Sender<Job>,
    queue: Receiver<Job>,
}

/// Dropping a task cancels it, unless it has started.
pub(crate) struct Task<T> {
    result: Receiver<std::thread::Result<T>>,
    _wanted: Arc<()>,
}

impl Pool {
    pub fn new(threads: usize) -> Self {
        let (submit, queue) = unbounded::<Job>();
        for _ in 1..threads {
            let queue = queue.clone();
            std::thread::spawn(move || queue.into_iter().for_each(|job| job()));
        }
        Self { threads, submit, queue }
    }

    /// How many tasks to keep queued. One thread keeps none, so that each chunk is still in its cache.
    pub fn lookahead(&self) -> usize {
        self.threads.saturating_sub(1).min(8) * 4
    }

    pub fn spawn<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> Task<T> {
        let (reply, result) = bounded(1);
        let wanted = Arc::new(());
        let watcher = Arc::downgrade(&wanted);
        let job = move || {
            if watcher.strong_count() > 0 {
                reply.send(catch_unwind(AssertUnwindSafe(work))).ok();
            }
        };
        self.submit.send(Box::new(job)).expect("the pool holds its own queue open");
        Task { result, _wanted: wanted }
    }

    pub fn wait<T>(&self, task: Task<T>) -> T {
        loop {
            select_biased! {
                recv(task.result) -> result => {
                    return result.expect("a wanted task replies").unwrap_or_else(|panic| resume_unwind(panic));
                }
                recv(self.queue) -> job => job.into_iter().for_each(|job| job()),
            }
        }
    }
}

impl<T> Task<T> {
    pub fn is_ready(&self) -> bool {
        !self.result.is_empty()
    }
}
