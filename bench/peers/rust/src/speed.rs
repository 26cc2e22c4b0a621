//! The rows that use one thread.

use std::{
    cell::Cell,
    pin::pin,
    time::{Duration, Instant},
};

use kube_runtime::scheduler::scheduler;
use tokio::time::timeout;

use crate::{
    MILLION, Result,
    checks::{Counted, Tally, check, count_held},
    inputs::{arm_delays, shuffled},
    keys::{Key, digest},
    measure::{CpuGauge, Figures, MemoryGauge},
    requests::{all_at_once, block_on, due_at, on_release, past, take, take_ready, then, try_take},
};

pub fn cycle_once<K: Key>(size: usize) -> Result<Figures> {
    let (keys, ready) = (K::table(0..size), past());
    block_on(async {
        let requests = keys.iter().map(|key| due_at(key.owned(), ready));
        let mut scheduler = pin!(scheduler(all_at_once(requests)));
        let mut got = Tally::default();

        let start = Instant::now();
        take_ready(&mut scheduler, |key| got.add(&key)).await;
        let elapsed = start.elapsed();
        got.check(&keys, 1)?;
        Ok(Figures::speed(elapsed, size, digest(&keys)))
    })
}

/// Copies keys in the first round only: a caller that has seen a key before may still hold it.
pub fn cycle_rounds<K: Key>(size: usize) -> Result<Figures> {
    let (keys, rounds, ready) = (K::table(0..size), MILLION / size, past());
    block_on(async {
        let released = Cell::new(0);
        let mut round_robin = keys.iter().cycle();
        let mut scheduler = pin!(scheduler(on_release(&released, |i| {
            let key = *round_robin.next().expect("the table has keys");
            due_at(if i < size { key.leaked() } else { key }, ready)
        })));
        let mut got = Tally::default();

        let start = Instant::now();
        for _ in 0..rounds {
            released.update(|count| count + size);
            take_ready(&mut scheduler, |key| got.add(&key)).await;
        }
        let elapsed = start.elapsed();
        got.check(&keys, rounds)?;
        Ok(Figures::speed(elapsed, size * rounds, digest(&keys)))
    })
}

pub fn duplicate<K: Key>() -> Result<Figures> {
    let (keys, again) = (K::table(0..MILLION), K::table(shuffled(MILLION).into_iter()));
    // The scheduler drops a later request at once, where an equal one would reset the key's timer.
    let (first, later) = (past(), Instant::now());
    block_on(async {
        let (start, mut elapsed) = (Cell::new(later), Duration::ZERO);
        let mut got = Tally::default();
        let requests = (keys.iter().map(|key| due_at(key.leaked(), first)))
            .chain(then(|| start.set(Instant::now())))
            .chain(again.iter().map(|&key| due_at(key, later)))
            .chain(then(|| elapsed = start.get().elapsed()));
        take_ready(&mut pin!(scheduler(all_at_once(requests))), |key| got.add(&key)).await;
        got.check(&keys, 1)?;
        Ok(Figures::speed(elapsed, MILLION, digest(&again)))
    })
}

/// Keys are due now, as in a `Controller`. With `past()` the newest would always come out, and the
/// live set would never turn over.
pub fn churn<K: Key>() -> Result<Figures> {
    const LIVE: usize = 100_000;
    const EARLY: usize = 10 * MILLION;
    const ALL: usize = 50 * MILLION;
    block_on(async {
        let memory = MemoryGauge::start()?;
        let (released, added) = (Cell::new(LIVE), Cell::new(Tally::default()));
        let mut scheduler = pin!(scheduler(on_release(&released, |i| {
            let (key, mut tally) = (K::generate(i), added.get());
            tally.add(&key);
            added.set(tally);
            due_at(key, Instant::now())
        })));
        let mut got = Tally::default();
        let mut bytes_after = async |total| {
            while released.get() < total {
                got.add(&take(&mut scheduler).await);
                released.update(|count| count + 1);
            }
            memory.bytes()
        };

        let start = Instant::now();
        let (early, late) = (bytes_after(EARLY).await?, bytes_after(ALL).await?);
        for _ in 0..LIVE {
            got.add(&take(&mut scheduler).await);
        }
        let elapsed = start.elapsed();
        check("the keys that came out", got, added.get())?;
        let figures = Figures::speed(elapsed, ALL, digest(&K::table(0..LIVE)));
        Ok(figures.with("early_bytes", early).with("late_bytes", late))
    })
}

pub fn arm<K: Key>(size: usize) -> Result<Figures> {
    let (keys, delays) = (K::table(0..size), arm_delays(size));
    block_on(async {
        let absorbed = Cell::new(Instant::now());
        let requests = (keys.iter().zip(&delays))
            .map(|(key, &delay)| due_at(Counted(key.owned()), Instant::now() + delay))
            .chain(then(|| absorbed.set(Instant::now())));
        let mut scheduler = Box::pin(scheduler(all_at_once(requests)));

        let start = Instant::now();
        let early = usize::from(try_take(&mut scheduler).await.is_some());
        check("armed keys", early + count_held(scheduler), size)?;
        let nanoseconds = delays.iter().map(|delay| delay.as_nanos() as u64);
        let inputs = nanoseconds.fold(digest(&keys), |inputs, word| inputs.with(word));
        Ok(Figures::speed(absorbed.get() - start, size, inputs))
    })
}

pub fn idle<K: Key>() -> Result<Figures> {
    let keys = K::table(0..5 * MILLION);
    block_on(async {
        let delay = Duration::from_hours(1);
        let requests = keys.iter().map(|key| due_at(Counted(key.owned()), Instant::now() + delay));
        let mut scheduler = Box::pin(scheduler(all_at_once(requests)));
        try_take(&mut scheduler).await;
        let mut wait = async |seconds| {
            timeout(Duration::from_secs(seconds), take(&mut scheduler)).await.ok();
        };
        wait(3).await;

        let cpu = CpuGauge::start();
        wait(5).await;
        let percent = cpu.percent();
        check("delayed keys", count_held(scheduler), keys.len())?;
        Ok(Figures::new(digest(&keys)).with("cpu_percent", percent))
    })
}
