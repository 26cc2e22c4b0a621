package main

import (
	"errors"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"
)

// timed collects the set-up's garbage first, as package testing does.
func timed(work func()) time.Duration {
	runtime.GC()
	start := time.Now()
	work()
	return time.Since(start)
}

func speed(elapsed time.Duration, inputs digest) figures {
	return figures{"ns_per_key": float64(elapsed) / keyCount, "inputs": inputs.figure()}
}

func cycle[K comparable](kind keyKind[K]) (figures, error) {
	key := kind.table(inOrder)
	queue := workqueue.NewTyped[K]()
	defer queue.ShutDown()

	var got tally
	elapsed := timed(func() {
		for i := range keyCount {
			queue.Add(kind.clone(key(i)))
		}
		take(kind, queue, queue.Len(), &got)
	})
	return speed(elapsed, kind.digest(key)),
		errors.Join(kind.checkEachOnce(got, key), checkCount("keys left", queue.Len(), 0))
}

func duplicate[K comparable](kind keyKind[K]) (figures, error) {
	key, again := kind.table(inOrder), kind.table(shuffled())
	queue := workqueue.NewTyped[K]()
	defer queue.ShutDown()
	for i := range keyCount {
		queue.Add(kind.clone(key(i)))
	}

	elapsed := timed(func() {
		for i := range keyCount {
			queue.Add(again(i)) // The queue keeps no duplicate, so it is charged no copy.
		}
	})
	var got tally
	take(kind, queue, queue.Len(), &got)
	return speed(elapsed, kind.digest(again)), kind.checkEachOnce(got, key)
}

func pipeline[K comparable](kind keyKind[K], threads int) (figures, error) {
	key := kind.table(inOrder)
	queue := newRetryQueue[K](5 * time.Millisecond)

	var producers, workers sync.WaitGroup
	start := make(chan struct{})
	tallies := make([]tally, threads)
	for thread := range threads {
		workers.Go(func() {
			var mine tally
			for {
				item, shutdown := queue.Get()
				if shutdown {
					tallies[thread] = mine
					return
				}
				mine.add(kind.word(item))
				queue.Forget(item)
				queue.Done(item)
			}
		})
		producers.Go(func() {
			<-start
			for i, end := keyCount*thread/threads, keyCount*(thread+1)/threads; i < end; i++ {
				queue.Add(kind.clone(key(i)))
			}
		})
	}

	elapsed := timed(func() {
		close(start)
		producers.Wait()
		queue.ShutDown() // Get still hands out the keys that are ready.
		workers.Wait()
	})
	var got tally
	for _, mine := range tallies {
		got.count += mine.count
		got.sum += mine.sum
	}
	return speed(elapsed, kind.digest(key)), kind.checkEachOnce(got, key)
}

// skippingClock is the real clock until it skips an hour. The workqueue does not say how many keys
// are delayed, so arm counts them by making them all due once the timing is over.
type skippingClock struct {
	clock.RealClock
	skipped atomic.Bool
}

func (c *skippingClock) Now() time.Time {
	if c.skipped.Load() {
		return time.Now().Add(time.Hour)
	}
	return time.Now()
}

func arm[K comparable](kind keyKind[K]) (figures, error) {
	key, delays := kind.table(inOrder), armDelays()
	var skipping skippingClock
	queue := workqueue.NewTypedDelayingQueueWithConfig(
		workqueue.TypedDelayingQueueConfig[K]{Clock: &skipping})
	defer queue.ShutDown()

	var got tally
	elapsed := timed(func() {
		for i, delay := range delays {
			queue.AddAfter(kind.clone(key(i)), delay)
		}
		got = absorb(kind, queue)
	})

	skipping.skipped.Store(true) // The timer of the earliest key wakes the queue to see this.
	left := keyCount - int(got.count)
	if err := awaitReady(queue, left); err != nil {
		return nil, err
	}
	take(kind, queue, left, &got)

	inputs := kind.digest(key)
	for _, delay := range delays {
		inputs.add(uint64(delay))
	}
	return speed(elapsed, inputs), kind.checkEachOnce(got, key)
}
