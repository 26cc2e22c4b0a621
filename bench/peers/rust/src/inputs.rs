//! The orders and delays of the workloads. bench/inputs.hpp makes the same ones, and scripts/bench
//! compares the two sides' digests.

use std::time::Duration;

// Each use of `mix` draws from a range of positions of its own. Keys start at 0.
const SHUFFLE_STREAM: u64 = 1 << 32;
const DELAY_STREAM: u64 = 2 << 32;

/// SplitMix64's output for a position. It is a bijection, so keys are distinct.
pub fn mix(position: u64) -> u64 {
    let x = position.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let x = (x ^ (x >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let x = (x ^ (x >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    x ^ (x >> 31)
}

/// A fixed Fisher-Yates permutation.
pub fn shuffled(count: usize) -> Vec<usize> {
    let mut order: Vec<usize> = (0..count).collect();
    for i in (1..count).rev() {
        order.swap(i, (mix(SHUFFLE_STREAM + i as u64) % (i as u64 + 1)) as usize);
    }
    order
}

/// Ranks below `count`, each drawn with a weight of 2^40 / (rank + 1).
pub fn zipf_ranks(count: usize, events: usize) -> Vec<usize> {
    let mut total = 0;
    let mut cumulative = Vec::with_capacity(count);
    for rank in 0..count as u64 {
        total += (1 << 40) / (rank + 1);
        cumulative.push(total);
    }
    let draws = (0..events as u64).map(|event| mix(event) % total);
    draws.map(|draw| cumulative.partition_point(|&weight| weight <= draw)).collect()
}

/// Uniform from 1 to 60 s.
pub fn arm_delays(count: usize) -> Vec<Duration> {
    const SECOND: u64 = 1_000_000_000;
    let delay = |i| Duration::from_nanos(SECOND + mix(DELAY_STREAM + i) % (59 * SECOND));
    (0..count as u64).map(delay).collect()
}

/// An order-sensitive hash of a run's inputs.
#[derive(Clone, Copy, Default)]
pub struct Digest(u64);

impl Digest {
    pub fn with(self, word: u64) -> Self {
        Self(mix(self.0 ^ word))
    }

    /// Keeps few enough bits to pass through JSON exactly.
    pub fn figure(self) -> f64 {
        (self.0 >> 32) as f64
    }
}
