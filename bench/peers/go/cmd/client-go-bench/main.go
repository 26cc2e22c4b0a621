// Command client-go-bench runs one benchmark row on client-go's workqueue.
package main

import (
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"time"

	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"

	"reconq/bench/peers/workloads"
)

// library makes queues with no name, which turns their metrics off.
type library[K workloads.Key] struct{}

func (library[K]) NewQueue() workqueue.TypedInterface[K] { return workqueue.NewTyped[K]() }

func (l library[K]) NewDelayingQueue() (workqueue.TypedDelayingInterface[K], workloads.CountHeld) {
	skipping := new(skippingClock)
	queue := workqueue.NewTypedDelayingQueueWithConfig(
		workqueue.TypedDelayingQueueConfig[K]{Clock: skipping})
	// The queue does not say how many keys are delayed, so this makes them all due.
	countHeld := func(expected int) int {
		skipping.skipped.Store(true)
		ended := l.Absorb(queue) // This wakes the timer loop, but may overtake the keys that it fires.
		return ended + workloads.AwaitReady(queue, expected-ended)
	}
	return queue, countHeld
}

func (library[K]) NewRetryQueue(backoff workqueue.TypedRateLimiter[K]) workqueue.TypedRateLimitingInterface[K] {
	return workqueue.NewTypedRateLimitingQueue(backoff)
}

// Absorb sends a sentinel through the one channel that every delayed add passes through.
func (library[K]) Absorb(queue workqueue.TypedDelayingInterface[K]) (ended int) {
	sentinel := workloads.Sentinel[K]()
	queue.AddAfter(sentinel, time.Nanosecond)
	for ; ; ended++ {
		key, _ := queue.Get()
		queue.Done(key)
		if key == sentinel {
			return ended
		}
	}
}

// skippingClock is the real clock until it skips past every delay that a row uses.
type skippingClock struct {
	clock.RealClock
	skipped atomic.Bool
}

func (c *skippingClock) Now() time.Time {
	if c.skipped.Load() {
		return time.Now().Add(24 * time.Hour)
	}
	return time.Now()
}

// handOver replaces this process with client-go-monitored-bench, which must be beside this program.
// Linking its packages here would give the collector more to mark on every other row.
func handOver() (workloads.Figures, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	program := filepath.Join(filepath.Dir(self), "client-go-monitored-bench")
	return nil, fmt.Errorf("cannot run %s: %w", program, syscall.Exec(program, os.Args, os.Environ()))
}

func main() {
	rows := workloads.BareRows(library[uint64]{}, library[string]{}, library[workloads.ObjectID]{})
	for _, name := range []string{"monitored/uint64", "monitored/string", "end-to-end/string"} {
		rows[name] = handOver
	}
	workloads.Main("k8s.io/client-go", rows)
}
