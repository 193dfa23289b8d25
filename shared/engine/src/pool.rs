//! Runs tasks on a fixed number of threads, of which the caller is one: it works on the queue while it waits.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, Mutex};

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

/// Lets a task pass parts of its work to threads that are idle.
#[derive(Clone, Default)]
pub(crate) struct Helpers {
    submit: Option<Sender<Job>>,
    pub count: usize,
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

    pub fn helpers(&self) -> Helpers {
        Helpers { submit: Some(self.submit.clone()), count: self.others() }
    }

    /// How many tasks to keep queued. One thread keeps none, so that each chunk is still in its cache.
    pub fn lookahead(&self) -> usize {
        self.others() * 4
    }

    /// The threads besides the caller's that are worth keeping busy.
    fn others(&self) -> usize {
        self.threads.saturating_sub(1).min(8)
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

    /// For work that frees memory: with no other thread to take it, it is done at once.
    pub fn start<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> Task<T> {
        let task = self.spawn(work);
        if self.others() == 0 {
            self.queue.try_iter().for_each(|job| job());
        }
        task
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

impl Helpers {
    /// Works on each item, and returns the results in order. The caller does whatever no helper has started, and
    /// never other work, so that calls can't nest.
    pub fn map<T: Send + 'static, R: Send + 'static>(&self, items: Vec<T>, work: fn(T) -> R) -> Vec<R> {
        let Some(submit) = self.submit.as_ref().filter(|_| items.len() > 1 && self.count > 0) else {
            return items.into_iter().map(work).collect();
        };
        let (count, (reply, results)) = (items.len(), unbounded());
        let left = Arc::new(Mutex::new(items.into_iter().enumerate()));
        let work_on_them = move || {
            while let Some((index, item)) = left.lock().ok().and_then(|mut left| left.next()) {
                reply.send((index, catch_unwind(AssertUnwindSafe(|| work(item))))).ok();
            }
        };
        for _ in 0..self.count.min(count - 1) {
            submit.send(Box::new(work_on_them.clone())).ok();
        }
        work_on_them();
        let mut results: Vec<_> = results.iter().take(count).collect();
        results.sort_by_key(|(index, _)| *index);
        results.into_iter().map(|(_, result)| result.unwrap_or_else(|panic| resume_unwind(panic))).collect()
    }
}

impl<T> Task<T> {
    pub fn is_ready(&self) -> bool {
        !self.result.is_empty()
    }
}
