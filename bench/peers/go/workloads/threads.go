package workloads

// The rows with several threads at work on one queue.

import (
	"errors"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/client-go/util/workqueue"
)

// startHeld starts goroutines that wait. The function that it returns runs them to their end.
func startHeld(threads int, work func(thread int)) (run func()) {
	var group sync.WaitGroup
	release := make(chan struct{})
	for thread := range threads {
		group.Go(func() {
			<-release
			work(thread)
		})
	}
	return func() {
		close(release)
		group.Wait()
	}
}

func hotKey[K Key](library Library[K]) (Figures, error) {
	const threads, addsEach = 2, 2 * million
	keys := newTable[K](1, inOrder)
	queue := library.NewQueue()
	defer queue.ShutDown()
	addCopies(queue, keys)

	produce := startHeld(threads, func(int) {
		key := keys.at(0)
		for range addsEach {
			queue.Add(key)
		}
	})
	var ready int
	elapsed := timed(func() {
		produce()
		ready = queue.Len()
	})
	var got tally
	take(queue, ready, &got)
	return speed(elapsed, threads*addsEach, keys.digest()), checkTally(got, keys.tally())
}

func pipeline[K Key](library Library[K], threads int) (Figures, error) {
	queue := library.NewRetryQueue(DefaultBackoff[K]())
	return runPipeline(queue, threads, func(keys *table[K], begin, end int) {
		for i := begin; i < end; i++ {
			queue.Add(clone(keys.at(i)))
		}
	})
}

// MonitoredPriorities is the number of priorities on the monitored row. The lowest is 0.
const MonitoredPriorities = 3

// Monitored is the pipeline with one producer and one worker, on a queue whose metrics are on.
// Afterwards it asks checkMetrics whether they counted the given number of runs.
func Monitored[K Key](
	queue workqueue.TypedRateLimitingInterface[K],
	add func(key K, priority int),
	checkMetrics func(runs int) error,
) (Figures, error) {
	result, err := runPipeline(queue, 1, func(keys *table[K], begin, end int) {
		for i := begin; i < end; i++ {
			add(clone(keys.at(i)), i%MonitoredPriorities)
		}
	})
	return result, errors.Join(err, checkMetrics(million+1)) // The sentinel ran too.
}

// runPipeline stops its workers with a sentinel, which has the lowest priority and so comes out
// after every key. ShutDown would not do: the priority queue then drops what it holds.
func runPipeline[K Key](
	queue workqueue.TypedRateLimitingInterface[K],
	threads int,
	addShare func(keys *table[K], begin, end int),
) (Figures, error) {
	keys, sentinel := newTable[K](million, inOrder), Sentinel[K]()
	defer queue.ShutDown()

	var workers sync.WaitGroup
	tallies := make([]tally, threads)
	for thread := range threads {
		workers.Go(func() {
			var mine tally
			for key, _ := queue.Get(); key != sentinel; key, _ = queue.Get() {
				mine.add(word(key))
				queue.Forget(key)
				queue.Done(key)
			}
			tallies[thread] = mine
			queue.Done(sentinel)
			queue.Add(sentinel) // For the next worker.
		})
	}
	produce := startHeld(threads, func(thread int) {
		addShare(keys, million*thread/threads, million*(thread+1)/threads)
	})

	elapsed := timed(func() {
		produce()
		queue.Add(sentinel)
		workers.Wait()
	})
	return speed(elapsed, million, keys.digest()), checkTally(total(tallies), keys.tally())
}

func retryStorm[K Key](library Library[K]) (Figures, error) {
	const size, failuresEach, threads = 200_000, 3, 2
	keys := newTable[K](size, inOrder)
	queue := library.NewRetryQueue(backoff[K](time.Millisecond))

	var workers sync.WaitGroup
	var successes atomic.Int64
	finished := make(chan time.Duration, 1)
	failed, succeeded := make([]tally, threads), make([]tally, threads)
	for thread := range threads {
		workers.Go(func() {
			var myFailures, mySuccesses tally
			for key, shutdown := queue.Get(); !shutdown; key, shutdown = queue.Get() {
				if queue.NumRequeues(key) < failuresEach {
					myFailures.add(word(key))
					queue.AddRateLimited(key)
				} else {
					mySuccesses.add(word(key))
					queue.Forget(key)
					if successes.Add(1) == size {
						finished <- ProcessCPU()
					}
				}
				queue.Done(key)
			}
			failed[thread], succeeded[thread] = myFailures, mySuccesses
		})
	}

	runtime.GC()
	before := ProcessCPU()
	addCopies(queue, keys)
	cpu := <-finished - before
	queue.ShutDown()
	workers.Wait()
	return Figures{"cpu_s": cpu.Seconds(), "inputs": keys.digest().figure()}, errors.Join(
		checkTally(total(failed), keys.tally().times(failuresEach)),
		checkTally(total(succeeded), keys.tally()))
}
