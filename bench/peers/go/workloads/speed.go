package workloads

// The rows that call the queue from one thread.

import (
	"errors"
	"time"
)

func cycle[K Key](library Library[K], size int) (Figures, error) {
	keys, rounds := newTable[K](size, inOrder), max(1, million/size)
	queue := library.NewQueue()
	defer queue.ShutDown()

	var got tally
	elapsed := timed(func() {
		addCopies(queue, keys)
		take(queue, queue.Len(), &got)
		for range rounds - 1 {
			for i := range size {
				queue.Add(keys.at(i)) // A caller that has seen the key before may still hold it.
			}
			take(queue, queue.Len(), &got)
		}
	})
	return speed(elapsed, size*rounds, keys.digest()), errors.Join(
		checkTally(got, keys.tally().times(rounds)), checkCount("keys left", queue.Len(), 0))
}

func duplicate[K Key](library Library[K]) (Figures, error) {
	keys, again := newTable[K](million, inOrder), newTable[K](million, shuffled(million))
	queue := library.NewQueue()
	defer queue.ShutDown()
	addCopies(queue, keys)
	if err := checkCount("ready keys", queue.Len(), million); err != nil {
		return nil, err
	}

	var ready int
	elapsed := timed(func() {
		for i := range million {
			queue.Add(again.at(i)) // The queue keeps no duplicate, so it is charged no copy.
		}
		ready = queue.Len()
	})
	var got tally
	take(queue, ready, &got)
	return speed(elapsed, million, again.digest()), checkTally(got, keys.tally())
}

func churn[K Key](library Library[K]) (Figures, error) {
	const live, early, all = 100_000, 10 * million, 50 * million
	memory := newGauge()
	queue := library.NewQueue()
	defer queue.ShutDown()

	var added, got tally
	addUpTo := func(end int) {
		for i := int(added.count); i < end; i++ {
			if i >= live {
				take(queue, 1, &got)
			}
			key := generate[K](i)
			added.add(word(key))
			queue.Add(key)
		}
		queue.Len()
	}
	elapsed := timed(func() { addUpTo(early) })
	earlyBytes := memory.afterGC()
	elapsed += timed(func() { addUpTo(all) })
	lateBytes := memory.afterGC()
	elapsed += timed(func() { take(queue, queue.Len(), &got) })

	result := speed(elapsed, all, digestOf(live, generate[K]))
	result["early_bytes"], result["late_bytes"] = earlyBytes, lateBytes
	return result, errors.Join(memory.err, checkTally(got, added))
}

func arm[K Key](library Library[K], size int) (Figures, error) {
	keys, delays := newTable[K](size, inOrder), armDelays(size)
	queue, countHeld := library.NewDelayingQueue()
	defer queue.ShutDown()

	var ended int
	elapsed := timed(func() {
		for i, delay := range delays {
			queue.AddAfter(clone(keys.at(i)), delay)
		}
		ended = library.Absorb(queue)
	})

	inputs := keys.digest()
	for _, delay := range delays {
		inputs.add(uint64(delay))
	}
	return speed(elapsed, size, inputs), checkCount("armed keys", ended+countHeld(size-ended), size)
}

func idle[K Key](library Library[K]) (Figures, error) {
	const size = 5 * million
	queue, countHeld := library.NewDelayingQueue()
	defer queue.ShutDown()
	for i := range size {
		queue.AddAfter(generate[K](i), time.Hour)
	}
	ended := library.Absorb(queue)
	time.Sleep(3 * time.Second)

	cpu := cpuPercent(func() { time.Sleep(5 * time.Second) })
	return Figures{"cpu_percent": cpu, "inputs": digestOf(size, generate[K]).figure()}, errors.Join(
		checkCount("keys that fell due", ended+queue.Len(), 0),
		checkCount("delayed keys", countHeld(size), size))
}
