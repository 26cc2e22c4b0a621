//! The rows whose producers are threads of their own. They reach the scheduler through a channel.

use std::{
    cell::Cell,
    future::poll_fn,
    pin::pin,
    sync::Barrier,
    task::Poll,
    thread,
    time::{Duration, Instant},
};

use futures::{StreamExt, stream};
use kube_runtime::scheduler::scheduler;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use crate::{
    MILLION, Result,
    checks::Tally,
    keys::{Key, digest},
    measure::Figures,
    requests::{block_on, due_at, from_threads, past, serve, take_ready},
};

pub fn send<T>(channel: &UnboundedSender<T>, message: T) {
    channel.send(message).expect("the scheduler outlives its producers");
}

/// Times from the release of the producers to the instant that `consume` returns.
pub fn timed_producers<T: Send>(
    threads: usize,
    produce: impl Fn(&UnboundedSender<T>) + Sync,
    consume: impl AsyncFnOnce(UnboundedReceiver<T>) -> Instant,
) -> Result<Duration> {
    let (sender, receiver) = unbounded_channel();
    let (release, produce) = (&Barrier::new(threads + 1), &produce);
    thread::scope(|scope| {
        block_on(async {
            for sender in vec![sender; threads] {
                scope.spawn(move || {
                    release.wait();
                    produce(&sender);
                });
            }
            release.wait();
            let start = Instant::now();
            Ok(consume(receiver).await - start)
        })
    })
}

pub fn pipeline<K: Key>() -> Result<Figures> {
    let keys = K::table(0..MILLION);
    let mut got = Tally::default();
    let elapsed = timed_producers(
        1,
        |channel| keys.iter().for_each(|key| send(channel, key.owned())),
        async |channel| serve(channel, |key| got.add(&key)).await,
    )?;
    got.check(&keys, 1)?;
    Ok(Figures::speed(elapsed, MILLION, digest(&keys)))
}

pub fn hot_key<K: Key>() -> Result<Figures> {
    const THREADS: usize = 2;
    const ADDS_EACH: usize = 2 * MILLION;
    let (keys, ready) = (K::table(0..1), past());
    let mut got = Tally::default();
    let elapsed = timed_producers(
        THREADS,
        |channel| (0..ADDS_EACH).for_each(|_| send(channel, keys[0])),
        async |channel| {
            let closed = Cell::new(false);
            let adds = stream::iter([keys[0]]).chain(from_threads(channel, &closed));
            let mut scheduler = pin!(scheduler(adds.map(|key| due_at(key, ready))));
            // `hold` absorbs requests and hands out nothing, as when every worker is busy.
            poll_fn(|context| {
                let _ = scheduler.as_mut().hold().poll_next_unpin(context);
                if closed.get() { Poll::Ready(()) } else { Poll::Pending }
            })
            .await;
            let absorbed = Instant::now();
            take_ready(&mut scheduler, |key| got.add(&key)).await;
            absorbed
        },
    )?;
    got.check(&keys, 1)?;
    Ok(Figures::speed(elapsed, THREADS * ADDS_EACH, digest(&keys)))
}
