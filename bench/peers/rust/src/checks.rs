//! The checks that each run makes of its own counts.

use std::{cell::Cell, fmt::Debug};

use crate::{Result, keys::Words};

pub fn check<T: Debug + PartialEq>(what: &str, got: T, want: T) -> Result<()> {
    if got == want { Ok(()) } else { Err(format!("{what}: {got:?}, not {want:?}").into()) }
}

/// Counts and sums the keys that came out of a scheduler.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Tally {
    count: usize,
    sum: u64,
}

impl Tally {
    pub fn add(&mut self, key: &impl Words) {
        self.count += 1;
        self.sum = self.sum.wrapping_add(key.word());
    }

    /// Fails unless this covers each of the keys `times` times.
    pub fn check(self, keys: &[impl Words], times: usize) -> Result<()> {
        let mut want = Self::default();
        (0..times).flat_map(|_| keys).for_each(|key| want.add(key));
        check("the keys that came out", self, want)
    }
}

thread_local! {
    static DROPS: Cell<usize> = const { Cell::new(0) };
}

/// A key that counts its drops. It costs nothing while it is held.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Counted<K>(pub K);

impl<K> Drop for Counted<K> {
    fn drop(&mut self) {
        DROPS.set(DROPS.get() + 1);
    }
}

/// The scheduler does not say how many keys it holds, so this drops it and counts them. It keeps
/// each `Counted` key twice: in its map, and in its timer wheel.
pub fn count_held<S>(scheduler: S) -> usize {
    DROPS.set(0);
    drop(scheduler);
    DROPS.get() / 2
}
