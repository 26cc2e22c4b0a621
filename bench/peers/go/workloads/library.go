// Package workloads runs the benchmark's rows on a Go work queue. It mirrors reconq-bench;
// docs/benchmarks.md gives the method.
package workloads

import (
	"time"

	"k8s.io/client-go/util/workqueue"
)

// Library makes the lightest queue that it has for each kind of row. Rows call the queue through
// the interface that controllers use, with no adapter in between.
//
// Add may return before its work is done, but Len must first finish every earlier Add.
type Library[K Key] interface {
	NewQueue() workqueue.TypedInterface[K]
	NewDelayingQueue() (workqueue.TypedDelayingInterface[K], CountHeld)
	NewRetryQueue(backoff workqueue.TypedRateLimiter[K]) workqueue.TypedRateLimitingInterface[K]
	// Absorb returns once every earlier delayed add has its timer. It may get and end keys that
	// fell due meanwhile, and says how many.
	Absorb(queue workqueue.TypedDelayingInterface[K]) (ended int)
}

// CountHeld counts a queue's ready and delayed keys, and may wait for the expected number. It is
// for a run's last check, after Absorb, and may empty the queue.
type CountHeld func(expected int) int

// AwaitReady waits until count keys are ready, or no more are coming. It returns how many are.
func AwaitReady[K Key](queue workqueue.TypedInterface[K], count int) int {
	ready := queue.Len()
	for grew := time.Now(); ready < count && time.Since(grew) < time.Minute; {
		time.Sleep(10 * time.Millisecond)
		if now := queue.Len(); now > ready {
			ready, grew = now, time.Now()
		}
	}
	return ready
}

// backoff is per key only, like reconq's default: no token bucket.
func backoff[K Key](base time.Duration) workqueue.TypedRateLimiter[K] {
	return workqueue.NewTypedItemExponentialFailureRateLimiter[K](base, max(base, 1000*time.Second))
}

// DefaultBackoff has the base that controllers use. No key fails on the rows that take it.
func DefaultBackoff[K Key]() workqueue.TypedRateLimiter[K] { return backoff[K](5 * time.Millisecond) }

// take gets and ends count keys.
func take[K Key](queue workqueue.TypedInterface[K], count int, got *tally) {
	for range count {
		key, _ := queue.Get()
		got.add(word(key))
		queue.Done(key)
	}
}

// addCopies adds the keys as new ones.
func addCopies[K Key](queue workqueue.TypedInterface[K], keys *table[K]) {
	for i := range keys.size {
		queue.Add(clone(keys.at(i)))
	}
}
