//! Threads with room for deep recursion: readers, passes and LLVM all recurse on the program's structure.

use std::panic::resume_unwind;
use std::thread;

/// Address space only: pages are committed as they are touched.
const STACK_BYTES: usize = 256 << 20;

fn spawn<'s, T: Send + 's>(
    scope: &'s thread::Scope<'s, '_>,
    work: impl FnOnce() -> T + Send + 's,
) -> thread::ScopedJoinHandle<'s, T> {
    let builder = thread::Builder::new().name("hloc".into()).stack_size(STACK_BYTES);
    builder.spawn_scoped(scope, work).expect("the system starts a thread")
}

pub fn with_big_stack<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    thread::scope(|scope| spawn(scope, work).join().unwrap_or_else(|panic| resume_unwind(panic)))
}

/// Runs `work` on `count` threads at once, of which this is one.
pub(crate) fn on_threads<T: Send>(count: usize, work: impl Fn() -> T + Sync) -> Vec<T> {
    thread::scope(|scope| {
        let others: Vec<_> = (1..count).map(|_| spawn(scope, &work)).collect();
        let mut results = vec![work()];
        results.extend(others.into_iter().map(|other| other.join().unwrap_or_else(|panic| resume_unwind(panic))));
        results
    })
}
