//! Events, and work that waits for them.
//!
//! The plugin has no thread of its own for this. Work whose inputs are there is done at once; other work is done by
//! the thread that delivers its last input.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

use hloc_pjrt_api::functions::*;
use hloc_pjrt_api::{Handle, NULL};

use crate::edge::{Failure, Functions, Result, STATELESS, borrow, catching, give};

type Callback = Box<dyn FnOnce(Result) + Send>;

/// By default, one that has already succeeded.
#[derive(Clone, Default)]
pub struct Event(Option<Arc<Shared>>);

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    outcome: Option<Result>,
    callbacks: Vec<Callback>,
}

impl Shared {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

thread_local! {
    /// The callbacks that this thread still owes, while it runs one. A long chain of work so takes no stack.
    static OWED: RefCell<Option<VecDeque<(Callback, Result)>>> = const { RefCell::new(None) };
}

fn run_owed() {
    while let Some((callback, outcome)) = OWED.with_borrow_mut(|owed| owed.as_mut()?.pop_front()) {
        callback(outcome);
    }
}

impl Event {
    pub fn pending() -> Self {
        Self(Some(Arc::default()))
    }

    pub fn outcome(&self) -> Option<Result> {
        self.0.as_ref().map_or(Some(Ok(())), |shared| shared.state().outcome.clone())
    }

    /// Only the first outcome counts.
    pub fn finish(&self, outcome: Result) {
        let Some(shared) = &self.0 else { return };
        let mut state = shared.state();
        state.outcome.get_or_insert_with(|| outcome.clone());
        let callbacks = std::mem::take(&mut state.callbacks);
        drop(state);
        shared.changed.notify_all();
        let is_outermost = OWED.with_borrow(Option::is_none);
        let calls = callbacks.into_iter().map(|callback| (callback, outcome.clone()));
        OWED.with_borrow_mut(|owed| owed.get_or_insert_default().extend(calls));
        if is_outermost {
            run_owed();
            OWED.take();
        }
    }

    pub fn wait(&self) -> Result {
        let Some(shared) = &self.0 else { return Ok(()) };
        // A host's callback may wait for work that is queued behind it.
        run_owed();
        let state = shared.changed.wait_while(shared.state(), |state| state.outcome.is_none());
        state.unwrap_or_else(PoisonError::into_inner).outcome.clone().expect("waited for")
    }

    fn on_ready(&self, callback: Callback) {
        let mut state = self.0.as_ref().map(|shared| shared.state());
        match state.as_mut().filter(|state| state.outcome.is_none()) {
            Some(state) => state.callbacks.push(callback),
            None => {
                drop(state);
                callback(self.outcome().expect("finished"));
            }
        }
    }

    /// Does `work` once all of `inputs` have succeeded. A failure is returned if it is known now, else the event has it.
    pub fn after(mut inputs: Vec<Self>, work: impl FnOnce() -> Result + Send + 'static) -> Result<Self> {
        inputs.retain(|input| !matches!(input.outcome(), Some(Ok(()))));
        if inputs.is_empty() {
            return work().map(|()| Self::default());
        }
        let done = Self::pending();
        let waiting = Arc::new(Mutex::new((inputs.len(), Ok(()), Some(work))));
        for input in inputs {
            let (waiting, done) = (waiting.clone(), done.clone());
            input.on_ready(Box::new(move |outcome| {
                let mut guard = waiting.lock().unwrap_or_else(PoisonError::into_inner);
                let (left, so_far, work) = &mut *guard;
                (*left, *so_far) = (*left - 1, so_far.clone().and(outcome));
                if let Some(work) = work.take_if(|_| *left == 0) {
                    done.finish(so_far.clone().and_then(|()| catching(work)));
                }
            }));
        }
        Ok(done)
    }

    pub fn into_handle(self) -> Handle {
        if self.0.is_some() { give(self) } else { STATELESS }
    }

    fn of(handle: Handle) -> Result<Self> {
        if handle == STATELESS { Ok(Self::default()) } else { unsafe { borrow(handle) }.cloned() }
    }
}

pub fn register(all: &mut Functions) {
    all.set(EVENT_DESTROY, |handle| {
        if *handle != STATELESS {
            unsafe { crate::edge::free::<Event>(*handle) };
        }
        Ok(())
    });
    all.set(EVENT_IS_READY, |query| Event::of(query.object).map(|event| query.answer = event.outcome().is_some()));
    all.set(EVENT_AWAIT, |handle| Event::of(*handle)?.wait());
    all.set(EVENT_ERROR, |handle| Event::of(*handle)?.wait());
    all.set(EVENT_ON_READY, |query| {
        let function = query.answer.function.ok_or_else(|| Failure::invalid("the callback is a null pointer"))?;
        let context = query.answer.context as usize;
        let call = move |outcome: Result| unsafe { function(outcome.map_or_else(give, |()| NULL), context as Handle) };
        Event::of(query.object).map(|event| event.on_ready(Box::new(call)))
    });
}
