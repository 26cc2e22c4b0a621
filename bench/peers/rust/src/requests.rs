//! The ways in which rows feed the scheduler, and take from it.
//!
//! The scheduler has no add call. It pulls requests from a stream, and absorbs each before it asks
//! for the next. So a row with one thread gives it an iterator, and pays for no channel.

use std::{
    cell::Cell,
    future::poll_fn,
    hash::Hash,
    iter,
    pin::pin,
    task::Poll,
    time::{Duration, Instant},
};

use futures::{Stream, StreamExt, stream};
use kube_runtime::scheduler::{ScheduleRequest, scheduler};
use tokio::{runtime, sync::mpsc::UnboundedReceiver};

use crate::Result;

/// Runs a row on this thread. The scheduler is one task, so more threads would not help it.
pub fn block_on<T>(row: impl Future<Output = Result<T>>) -> Result<T> {
    runtime::Builder::new_current_thread().enable_time().build()?.block_on(row)
}

pub fn due_at<T>(message: T, run_at: Instant) -> ScheduleRequest<T> {
    ScheduleRequest { message, run_at: run_at.into() }
}

/// A time that makes a key ready at once, in a scheduler made after this call. It is the cheapest
/// add: a key due "now" would wait in the timer wheel for the next millisecond. Such keys come out
/// newest first.
pub fn past() -> Instant {
    Instant::now() - Duration::from_millis(1)
}

/// Yields nothing. Chained after some requests, it acts once they are absorbed, and before any key
/// comes out.
pub fn then<T>(action: impl FnOnce()) -> impl Iterator<Item = T> {
    iter::once_with(action).filter_map(|()| None)
}

/// Keeps the stream open after the last request, since the scheduler ends when its stream does.
pub fn all_at_once<T>(requests: impl Iterator<Item = T>) -> impl Stream<Item = T> {
    stream::iter(requests).chain(stream::pending())
}

/// Yields `request(i)` for each `i` below `released`. It needs no waker, because the task that
/// raises `released` is the one that polls.
pub fn on_release<T>(
    released: &Cell<usize>,
    mut request: impl FnMut(usize) -> T,
) -> impl Stream<Item = T> {
    let mut next = 0;
    stream::poll_fn(move |_| {
        if next == released.get() {
            return Poll::Pending;
        }
        next += 1;
        Poll::Ready(Some(request(next - 1)))
    })
}

/// Yields what other threads send. Once they have all hung up, it sets `closed` and stays open.
pub fn from_threads<T>(
    mut channel: UnboundedReceiver<T>,
    closed: &Cell<bool>,
) -> impl Stream<Item = T> {
    stream::poll_fn(move |context| match channel.poll_recv(context) {
        Poll::Ready(None) => {
            closed.set(true);
            Poll::Pending
        }
        other => other,
    })
}

/// Waits for the next key.
pub async fn take<T>(scheduler: &mut (impl Stream<Item = T> + Unpin)) -> T {
    scheduler.next().await.expect("the stream of requests never ends")
}

/// Absorbs the waiting requests, and returns a key if one is ready.
pub async fn try_take<T>(scheduler: &mut (impl Stream<Item = T> + Unpin)) -> Option<T> {
    match poll_fn(|context| Poll::Ready(scheduler.poll_next_unpin(context))).await {
        Poll::Ready(key) => key,
        Poll::Pending => None,
    }
}

/// Takes keys until none is ready. Only keys due at `past()` are sure to be among them.
pub async fn take_ready<T>(
    scheduler: &mut (impl Stream<Item = T> + Unpin),
    mut run: impl FnMut(T),
) {
    while let Some(key) = try_take(scheduler).await {
        run(key);
    }
}

/// Runs the keys that other threads send, until they hang up and all have run.
/// Returns that instant, which is before the scheduler is dropped.
pub async fn serve<T: Clone + Eq + Hash>(
    channel: UnboundedReceiver<T>,
    mut run: impl FnMut(T),
) -> Instant {
    let (closed, ready) = (Cell::new(false), past());
    let mut scheduler =
        pin!(scheduler(from_threads(channel, &closed).map(|key| due_at(key, ready))));
    poll_fn(|context| {
        while let Poll::Ready(Some(key)) = scheduler.poll_next_unpin(context) {
            run(key);
        }
        if closed.get() { Poll::Ready(()) } else { Poll::Pending }
    })
    .await;
    Instant::now()
}
