//! The rows that report percentiles.

use std::{
    cell::Cell,
    collections::HashMap,
    pin::pin,
    thread,
    time::{Duration, Instant},
};

use futures::{StreamExt, stream};
use kube_runtime::scheduler::scheduler;
use tokio::sync::mpsc::unbounded_channel;

use crate::{
    MILLION, Result,
    checks::{Counted, check, count_held},
    keys::{Key, Words, digest},
    measure::{CpuGauge, Figures, sleep_until, touched},
    requests::{all_at_once, block_on, due_at, from_threads, past, serve, take, then, try_take},
    threads::send,
};

/// When each run began. Runs are matched to keys afterwards, so that the worker needs no lookup.
struct Starts(Vec<(Instant, u64)>);

impl Starts {
    fn new(runs: usize) -> Self {
        Self(touched(runs, (Instant::now(), 0)))
    }

    fn record(&mut self, key: &impl Words) {
        self.0.push((Instant::now(), key.fingerprint()));
    }

    /// The start of each key's run, in the table's order. Fails unless each key ran once.
    fn of(&self, keys: &[impl Words]) -> Result<Vec<Instant>> {
        check("runs", self.0.len(), keys.len())?;
        let mut times: HashMap<_, _> = self.0.iter().map(|&(time, key)| (key, time)).collect();
        let starts = keys.iter().map(|key| times.remove(&key.fingerprint()));
        starts.collect::<Option<_>>().ok_or_else(|| "a key never ran".into())
    }
}

/// The time from each cause to its start.
fn waits(starts: &[Instant], causes: impl Iterator<Item = Instant>) -> Result<Vec<Duration>> {
    let waits = starts.iter().zip(causes).map(|(start, cause)| start.checked_duration_since(cause));
    waits.collect::<Option<_>>().ok_or_else(|| "a key ran before it was due".into())
}

/// Samples a million timers, while a second thread arms `load` further keys.
pub fn lateness<K: Key>(load: usize) -> Result<Figures> {
    let keys = K::table(0..MILLION + load);
    let (sampled, others) = keys.split_at(MILLION);
    let mut starts = Starts::new(keys.len());
    let (sender, receiver) = unbounded_channel();

    let origin = Instant::now();
    let due = move |i| origin + Duration::from_secs(3) + Duration::from_micros(2 * i as u64);
    thread::scope(|scope| {
        scope.spawn(move || {
            for (i, key) in others.iter().enumerate() {
                sleep_until(due(i));
                send(&sender, due_at(key.owned(), Instant::now() + Duration::from_millis(1)));
            }
        });
        block_on(async {
            let closed = Cell::new(false);
            let timers = sampled.iter().enumerate().map(|(i, key)| due_at(key.owned(), due(i)));
            // With no load, the scheduler is spared a look at the channel before each key.
            let further = match load {
                0 => stream::pending().left_stream(),
                _ => from_threads(receiver, &closed).right_stream(),
            };
            let mut scheduler = pin!(scheduler(stream::iter(timers).chain(further)));
            for _ in &keys {
                starts.record(&take(&mut scheduler).await);
            }
            Ok(())
        })
    })?;

    Ok(Figures::new(digest(sampled)).with_percentiles(
        waits(&starts.of(&keys)?, (0..MILLION).map(due))?,
        Duration::from_millis(1),
        &[("p50_ms", 0.5), ("p99_ms", 0.99), ("p999_ms", 0.999), ("max_ms", 1.0)],
    ))
}

pub fn wake<K: Key>() -> Result<Figures> {
    let keys = &K::table(0..2_000);
    let mut starts = Starts::new(keys.len());
    let mut called = touched(keys.len(), Instant::now());
    let (sender, receiver) = unbounded_channel();

    // The first 100 ms give the worker time to park.
    let origin = Instant::now() + Duration::from_millis(100);
    let intended = move |i| origin + Duration::from_millis(i as u64);
    let percent = thread::scope(|scope| -> Result<f64> {
        let worker = scope
            .spawn(|| block_on(async { Ok(serve(receiver, |key| starts.record(&key)).await) }));
        sleep_until(origin);
        let cpu = CpuGauge::start();
        for (i, key) in keys.iter().enumerate() {
            sleep_until(intended(i));
            called.push(Instant::now());
            send(&sender, key.owned());
        }
        drop(sender);
        worker.join().expect("a panic aborts")?;
        Ok(cpu.percent())
    })?;

    let (starts, unit) = (starts.of(keys)?, Duration::from_micros(1));
    let latencies = waits(&starts, (0..keys.len()).map(intended))?;
    let handoffs = waits(&starts, called.into_iter())?;
    Ok(Figures::new(digest(keys))
        .with("cpu_percent", percent)
        .with_percentiles(latencies, unit, &[("p50_us", 0.5), ("p99_us", 0.99)])
        .with_percentiles(handoffs, unit, &[("handoff_p50_us", 0.5), ("handoff_p99_us", 0.99)]))
}

/// An add lasts from the scheduler's asking for one request until it asks for the next.
pub fn add_tail<K: Key>() -> Result<Figures> {
    let (keys, ready) = (K::table(0..10 * MILLION), past());
    let mut asked = touched(keys.len() + 1, ready);
    block_on(async {
        let end = Cell::new(ready);
        let requests = keys.iter().map(|key| {
            asked.push(Instant::now());
            due_at(Counted(key.owned()), ready)
        });
        let requests = requests.chain(then(|| end.set(Instant::now())));
        let mut scheduler = Box::pin(scheduler(all_at_once(requests)));
        let taken = usize::from(try_take(&mut scheduler).await.is_some());
        check("ready keys", taken + count_held(scheduler), keys.len())?;
        asked.push(end.get());
        Ok(())
    })?;

    Ok(Figures::new(digest(&keys)).with_percentiles(
        asked.windows(2).map(|pair| pair[1] - pair[0]).collect(),
        Duration::from_nanos(1),
        &[
            ("p50_ns", 0.5),
            ("p99_ns", 0.99),
            ("p999_ns", 0.999),
            ("p9999_ns", 0.9999),
            ("max_ns", 1.0),
        ],
    ))
}
