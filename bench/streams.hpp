// The event streams, in which keys repeat. streams.cpp defines these for both kinds of key.
#pragma once

#include "inputs.hpp"
#include "key_log.hpp"

namespace reconq::bench {

/// 250 interleaved copies of the recorded pod stream, each with keys of its own. The environment's
/// RECONQ_POD_KEYS names the recording: a file with one key a line.
template <class Keys>
KeyLog<typename Keys::Key> pod_events();

/// 2M events over 1M keys, where a key's weight is the inverse of its rank.
template <class Keys>
KeyLog<typename Keys::Key> zipf_events();

template <class Key>
Digest digest_of(const KeyLog<Key>& events);

/// Throws unless every key of `events` ran, no other did, and none ran more often than it came.
template <class Key>
void check_runs(const KeyLog<Key>& runs, const KeyLog<Key>& events);

}  // namespace reconq::bench
