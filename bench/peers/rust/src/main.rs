//! Runs one benchmark row on kube-runtime's scheduler, and prints its figures as one JSON object.
//! It mirrors reconq-bench; docs/benchmarks.md gives the method.
//!
//! The scheduler counts no failures and has one consumer. So the rows with backoff, and those with
//! several workers, are missing.

mod checks;
mod inputs;
mod keys;
mod latency;
mod measure;
mod memory;
mod requests;
mod speed;
mod streams;
mod threads;

use std::{env, process, thread, time::Duration};

use keys::{Key, ObjectId, Text};
use measure::Figures;

const MILLION: usize = 1_000_000;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;
type Workload = (&'static str, fn() -> Result<Figures>);
type Row = (String, fn() -> Result<Figures>);

fn row<K: Key>((workload, run): Workload) -> Row {
    (format!("{workload}/{}", K::NAME), run)
}

/// The rows that struct keys run too.
fn common_rows<K: Key>() -> impl Iterator<Item = Row> {
    let workloads: [Workload; _] = [
        ("cycle-1k", || speed::cycle_rounds::<K>(1_000)),
        ("cycle-10k", || speed::cycle_rounds::<K>(10_000)),
        ("cycle-100k", || speed::cycle_rounds::<K>(100_000)),
        ("cycle-1M", || speed::cycle_once::<K>(MILLION)),
        ("pipeline-1+1", threads::pipeline::<K>),
    ];
    workloads.into_iter().map(row::<K>)
}

fn rows<K: Key>() -> impl Iterator<Item = Row> {
    let workloads: [Workload; _] = [
        ("cycle-10M", || speed::cycle_once::<K>(10 * MILLION)),
        ("duplicate", speed::duplicate::<K>),
        ("hot-key", threads::hot_key::<K>),
        ("arm", || speed::arm::<K>(MILLION)),
        ("arm-10M", || speed::arm::<K>(10 * MILLION)),
        ("lateness", || latency::lateness::<K>(0)),
        ("lateness-loaded", || latency::lateness::<K>(MILLION)),
        ("memory-ready", memory::ready::<K>),
        ("memory-burst", memory::burst::<K>),
        ("add-tail", latency::add_tail::<K>),
        ("churn", speed::churn::<K>),
        ("wake", latency::wake::<K>),
        ("idle", speed::idle::<K>),
        ("pods", streams::pods::<K>),
        ("zipf", streams::zipf::<K>),
    ];
    common_rows::<K>().chain(workloads.into_iter().map(row::<K>))
}

fn run(arguments: &[String]) -> Result<()> {
    let mut rows = rows::<u64>().chain(rows::<Text>()).chain(common_rows::<ObjectId>());
    let [argument] = arguments else {
        return Err("give one argument: a row, --list or --version".into());
    };
    match argument.as_str() {
        "--version" => println!(env!("VERSIONS")),
        "--list" => println!("{}", rows.map(|(name, _)| name).collect::<Vec<_>>().join("\n")),
        wanted => {
            let (_, row) = rows
                .find(|(name, _)| name == wanted)
                .ok_or_else(|| format!("no row is named {wanted:?}; --list prints them"))?;
            // A row would wait for ever for a key that was lost.
            thread::spawn(|| {
                thread::sleep(Duration::from_mins(30));
                fail("timed out");
            });
            println!("{}", row().map_err(|error| format!("{wanted}: {error}"))?);
        }
    }
    Ok(())
}

fn fail(message: &str) -> ! {
    eprintln!("{message}");
    process::exit(1)
}

fn main() {
    if let Err(error) = run(&env::args().skip(1).collect::<Vec<_>>()) {
        fail(&error.to_string());
    }
}
