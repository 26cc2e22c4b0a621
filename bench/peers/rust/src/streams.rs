//! The rows that replay a stream of events, in which keys repeat.

use std::{
    collections::{HashMap, HashSet},
    env, fs,
};

use crate::{
    MILLION, Result,
    inputs::{Digest, zipf_ranks},
    keys::Key,
    measure::{Figures, touched},
    requests::serve,
    threads::{send, timed_producers},
};

/// Repeats each recorded event in 250 clusters.
pub fn pods<K: Key>() -> Result<Figures> {
    let path = env::var("RECONQ_POD_KEYS")
        .map_err(|_| "set RECONQ_POD_KEYS to a file with one key a line")?;
    let text = fs::read_to_string(&path).map_err(|error| format!("{path}: {error}"))?;
    if text.is_empty() || text.lines().any(|name| "c0/".len() + name.len() < 8) {
        return Err(format!("{path} has no keys, or one too short for a checksum").into());
    }
    let mut ranks = HashMap::new();
    for name in text.lines() {
        let next = ranks.len();
        ranks.entry(name).or_insert(next);
    }
    let ranks = &ranks;
    replay(&K::named(text.lines().flat_map(|name| {
        (0..250).map(move |copy| (format!("c{copy}/{name}"), copy * ranks.len() + ranks[name]))
    })))
}

pub fn zipf<K: Key>() -> Result<Figures> {
    replay(&K::table(zipf_ranks(MILLION, 2 * MILLION).into_iter()))
}

/// Copies no key, since the producer cannot know which are new.
fn replay<K: Key>(events: &[K]) -> Result<Figures> {
    let mut runs = touched(events.len(), events[0]);
    let elapsed = timed_producers(
        1,
        |channel| events.iter().for_each(|&key| send(channel, key)),
        async |channel| serve(channel, |key| runs.push(key)).await,
    )?;

    if runs.len() > events.len() {
        return Err(format!("{} runs for {} events", runs.len(), events.len()).into());
    }
    if runs.iter().collect::<HashSet<_>>() != events.iter().collect() {
        return Err("the keys that ran are not those that were added".into());
    }
    let inputs = events.iter().map(K::word).fold(Digest::default(), Digest::with);
    Ok(Figures::speed(elapsed, events.len(), inputs))
}
