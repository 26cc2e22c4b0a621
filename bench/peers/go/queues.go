package main

// Steps that several workloads share. No queue has a name, which turns its metrics off.

import (
	"fmt"
	"time"

	"k8s.io/client-go/util/workqueue"
)

// newRetryQueue has per-key backoff only, like reconq's default: no token bucket.
func newRetryQueue[K comparable](base time.Duration) workqueue.TypedRateLimitingInterface[K] {
	return workqueue.NewTypedRateLimitingQueue(
		workqueue.NewTypedItemExponentialFailureRateLimiter[K](base, 1000*time.Second))
}

// take gets and ends count keys.
func take[K comparable](kind keyKind[K], queue workqueue.TypedInterface[K], count int, got *tally) {
	for range count {
		key, _ := queue.Get()
		got.add(kind.word(key))
		queue.Done(key)
	}
}

// absorb returns once every earlier delayed add is in the heap: they all pass through one channel,
// and a sentinel follows them. It ends and tallies any key that fell due meanwhile.
func absorb[K comparable](kind keyKind[K], queue workqueue.TypedDelayingInterface[K]) (early tally) {
	sentinel := kind.generate(sentinelIndex)
	queue.AddAfter(sentinel, time.Nanosecond)
	for {
		key, _ := queue.Get()
		queue.Done(key)
		if key == sentinel {
			return early
		}
		early.add(kind.word(key))
	}
}

// awaitReady returns once count keys are ready.
func awaitReady[K comparable](queue workqueue.TypedInterface[K], count int) error {
	deadline := time.Now().Add(time.Minute)
	for queue.Len() < count && time.Now().Before(deadline) {
		time.Sleep(10 * time.Millisecond)
	}
	return checkCount("ready keys", queue.Len(), count)
}

func checkCount(what string, got, want int) error {
	if got != want {
		return fmt.Errorf("%s: %d, not %d", what, got, want)
	}
	return nil
}
