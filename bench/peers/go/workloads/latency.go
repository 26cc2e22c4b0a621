package workloads

// The rows that report percentiles.

import (
	"errors"
	"runtime"
	"sync"
	"time"

	"k8s.io/client-go/util/workqueue"
)

// start is the moment at which a worker got a key.
type start struct {
	fingerprint uint64
	at          time.Duration
}

// recordStarts gets and ends one key for each element of starts.
func recordStarts[K Key](queue workqueue.TypedInterface[K], origin time.Time, starts []start) {
	for i := range starts {
		key, _ := queue.Get()
		starts[i] = start{at: time.Since(origin), fingerprint: fingerprint(key)}
		queue.Done(key)
	}
}

// startTimes puts the starts in the order of the keys, each of which must have run once.
func startTimes[K Key](keys *table[K], starts []start) ([]time.Duration, error) {
	waiting := make(map[uint64]int, keys.size)
	for i := range keys.size {
		waiting[fingerprint(keys.at(i))] = i
	}
	times := make([]time.Duration, keys.size)
	for _, run := range starts {
		i, found := waiting[run.fingerprint]
		if !found {
			return nil, errors.New("a key ran twice, or was never added")
		}
		delete(waiting, run.fingerprint)
		times[i] = run.at
	}
	return times, checkCount("keys that never ran", len(waiting), 0)
}

// lateness samples a million timers, while a second thread arms load further keys.
func lateness[K Key](library Library[K], load int) (Figures, error) {
	due := func(i int) time.Duration { return 3*time.Second + time.Duration(i)*2*time.Microsecond }
	keys := newTable[K](million+load, inOrder)
	starts := touched[start](keys.size)
	queue, _ := library.NewDelayingQueue()
	defer queue.ShutDown()

	runtime.GC()
	var threads sync.WaitGroup
	origin := time.Now()
	threads.Go(func() { recordStarts(queue, origin, starts) })
	threads.Go(func() {
		for i := range load {
			sleepUntil(origin, due(i))
			queue.AddAfter(clone(keys.at(million+i)), time.Millisecond)
		}
	})
	for i := range million {
		queue.AddAfter(clone(keys.at(i)), due(i)-time.Since(origin))
	}
	threads.Wait()

	times, err := startTimes(keys, starts)
	if err != nil {
		return nil, err
	}
	late := times[:million]
	for i := range late {
		late[i] -= due(i)
	}
	at := percentiles(late, time.Millisecond)
	if at(0) < 0 {
		return nil, errors.New("a key ran before it was due")
	}
	return Figures{
		"p50_ms": at(0.5), "p99_ms": at(0.99), "p999_ms": at(0.999), "max_ms": at(1),
		"inputs": digestOf(million, keys.at).figure(),
	}, checkCount("keys left", queue.Len(), 0)
}

func wake[K Key](library Library[K]) (Figures, error) {
	const size = 2_000
	// The first 100 ms give the worker time to park.
	intended := func(i int) time.Duration { return time.Duration(100+i) * time.Millisecond }
	keys := newTable[K](size, inOrder)
	starts, called := touched[start](size), touched[time.Duration](size)
	queue := library.NewQueue()
	defer queue.ShutDown()

	runtime.GC()
	var worker sync.WaitGroup
	origin := time.Now()
	worker.Go(func() { recordStarts(queue, origin, starts) })
	sleepUntil(origin, intended(0))
	cpu := cpuPercent(func() {
		for i := range size {
			sleepUntil(origin, intended(i))
			called[i] = time.Since(origin)
			queue.Add(clone(keys.at(i)))
		}
		worker.Wait()
	})

	times, err := startTimes(keys, starts)
	if err != nil {
		return nil, err
	}
	var latencies, handoffs []time.Duration
	for i, at := range times {
		latencies, handoffs = append(latencies, at-intended(i)), append(handoffs, at-called[i])
	}
	latency, handoff := percentiles(latencies, time.Microsecond), percentiles(handoffs, time.Microsecond)
	return Figures{
		"p50_us": latency(0.5), "p99_us": latency(0.99),
		"handoff_p50_us": handoff(0.5), "handoff_p99_us": handoff(0.99),
		"cpu_percent": cpu, "inputs": keys.digest().figure(),
	}, nil
}

// addTail times the call alone, so work that a queue leaves to another thread is not in it.
func addTail[K Key](library Library[K]) (Figures, error) {
	keys := newTable[K](10*million, inOrder)
	costs := touched[time.Duration](keys.size)
	queue := library.NewQueue()
	defer queue.ShutDown()

	runtime.GC()
	var before time.Duration
	origin := time.Now()
	for i := range costs {
		queue.Add(clone(keys.at(i)))
		now := time.Since(origin) // Unlike time.Now, this reads one clock.
		costs[i], before = now-before, now
	}

	at := percentiles(costs, time.Nanosecond)
	return Figures{
		"p50_ns": at(0.5), "p99_ns": at(0.99), "p999_ns": at(0.999), "p9999_ns": at(0.9999),
		"max_ns": at(1), "inputs": keys.digest().figure(),
	}, checkCount("ready keys", queue.Len(), keys.size)
}
