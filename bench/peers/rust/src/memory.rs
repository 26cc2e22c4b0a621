//! The memory rows, on the system allocator.

use std::{
    pin::pin,
    thread,
    time::{Duration, Instant},
};

use kube_runtime::scheduler::scheduler;

use crate::{
    MILLION, Result,
    checks::Tally,
    keys::{Key, digest},
    measure::{Figures, MemoryGauge, sleep_until},
    requests::{all_at_once, block_on, due_at, past, take_ready, then},
};

/// Adds the keys, calls `when_full`, takes them all, and calls `when_empty`.
fn fill_and_drain<K: Key>(
    keys: &[K],
    when_full: impl FnOnce(),
    when_empty: impl FnOnce(),
) -> Result<()> {
    let ready = past();
    block_on(async {
        let requests = keys.iter().map(|key| due_at(key.owned(), ready)).chain(then(when_full));
        let mut scheduler = pin!(scheduler(all_at_once(requests)));
        let mut got = Tally::default();
        take_ready(&mut scheduler, |key| got.add(&key)).await;
        when_empty();
        got.check(keys, 1)
    })
}

pub fn ready<K: Key>() -> Result<Figures> {
    let keys = K::table(0..MILLION);
    let memory = MemoryGauge::start()?;
    let mut held = Err("the scheduler did not read every request".into());
    fill_and_drain(&keys, || held = memory.bytes(), || ())?;
    Ok(Figures::new(digest(&keys)).with("bytes_per_key", held? / MILLION as f64))
}

pub fn burst<K: Key>() -> Result<Figures> {
    let keys = K::table(0..MILLION);
    let figures = Figures::new(digest(&keys));
    let memory = MemoryGauge::start()?;

    let origin = Instant::now();
    let wait_until = |milliseconds| sleep_until(origin + Duration::from_millis(milliseconds));
    thread::scope(|scope| {
        let sampler = scope.spawn(|| {
            (0..60).try_fold(figures, |figures, i| {
                wait_until(100 * i);
                Ok(figures.with(&format!("mb_{i:02}"), memory.bytes()? / 1e6))
            })
        });
        fill_and_drain(&keys, || wait_until(2_000), || wait_until(6_000))?;
        sampler.join().expect("a panic aborts")
    })
}
