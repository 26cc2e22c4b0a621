//! Readings of time, CPU and memory, and the figures that come of them.

use std::{
    fmt, fs, thread,
    time::{Duration, Instant},
};

use crate::{Result, inputs::Digest};

/// A run's results, under the names that reconq-bench gives its counters. Displays as JSON.
pub struct Figures(Vec<(String, f64)>);

impl Figures {
    pub fn new(inputs: Digest) -> Self {
        Self(Vec::new()).with("inputs", inputs.figure())
    }

    pub fn speed(elapsed: Duration, count: usize, inputs: Digest) -> Self {
        Self::new(inputs).with("ns_per_key", elapsed.as_nanos() as f64 / count as f64)
    }

    pub fn with(mut self, name: &str, value: f64) -> Self {
        self.0.push((name.to_owned(), value));
        self
    }

    pub fn with_percentiles(
        self,
        mut samples: Vec<Duration>,
        unit: Duration,
        wanted: &[(&str, f64)],
    ) -> Self {
        samples.sort_unstable();
        wanted.iter().fold(self, |figures, &(name, p)| {
            let rank = ((p * samples.len() as f64) as usize).min(samples.len() - 1);
            figures.with(name, samples[rank].div_duration_f64(unit))
        })
    }
}

impl fmt::Display for Figures {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let fields: Vec<_> =
            self.0.iter().map(|(name, value)| format!("{name:?}:{value}")).collect();
        write!(out, "{{{}}}", fields.join(","))
    }
}

pub fn sleep_until(deadline: Instant) {
    thread::sleep(deadline.saturating_duration_since(Instant::now()));
}

/// An empty vector whose pages are resident, so that filling it takes no page faults.
pub fn touched<T: Clone>(capacity: usize, filler: T) -> Vec<T> {
    let mut vector = Vec::with_capacity(capacity);
    vector.resize(capacity, filler);
    std::hint::black_box(&mut vector).clear();
    vector
}

/// Reads the share of one core that the process has used since it was started.
pub struct CpuGauge {
    started: Instant,
    used: Duration,
}

impl CpuGauge {
    pub fn start() -> Self {
        Self { started: Instant::now(), used: process_cpu() }
    }

    pub fn percent(&self) -> f64 {
        100.0 * (process_cpu() - self.used).div_duration_f64(self.started.elapsed())
    }
}

fn process_cpu() -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is valid for the write.
    let status = unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &raw mut time) };
    assert_eq!(status, 0, "Linux has a CPU clock for every process");
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

/// Reads resident bytes above a baseline, which is taken with every free page returned.
pub struct MemoryGauge {
    baseline: f64,
}

impl MemoryGauge {
    pub fn start() -> Result<Self> {
        #[cfg(target_env = "gnu")]
        // SAFETY: `malloc_trim` has no preconditions.
        unsafe {
            libc::malloc_trim(0)
        };
        Ok(Self { baseline: resident_bytes()? })
    }

    pub fn bytes(&self) -> Result<f64> {
        Ok(resident_bytes()? - self.baseline)
    }
}

fn resident_bytes() -> Result<f64> {
    let text = fs::read_to_string("/proc/self/smaps_rollup")?;
    let kilobytes = text.split_whitespace().skip_while(|word| *word != "Rss:").nth(1);
    Ok(kilobytes.ok_or("smaps_rollup has no Rss")?.parse::<f64>()? * 1024.0)
}
