package workloads

// These rows make each key as they add it. A table of keys on the heap would raise the collector's
// goal, and the queue would be charged for the extra garbage that this allows.

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"k8s.io/client-go/util/workqueue"
)

func footprint[K Key](memory *gauge) Figures {
	held := memory.afterGC()
	released := memory.afterRelease()
	return Figures{
		"bytes_per_key": held / million, "released_bytes_per_key": released / million,
		"inputs": digestOf(million, generate[K]).figure(),
	}
}

// fill returns once a million keys are ready.
func fill[K Key](queue workqueue.TypedInterface[K]) error {
	for i := range million {
		queue.Add(generate[K](i))
	}
	return checkCount("ready keys", queue.Len(), million)
}

func memoryReady[K Key](library Library[K]) (Figures, error) {
	memory := newGauge()
	queue := library.NewQueue()
	defer queue.ShutDown()
	err := fill(queue)
	result := footprint[K](memory)
	return result, errors.Join(err, memory.err)
}

// backOff fails each key once, and calls read while all of them are delayed.
func backOff[K Key](library Library[K], queue workqueue.TypedRateLimitingInterface[K], read func()) error {
	for i := range million {
		queue.AddRateLimited(generate[K](i))
	}
	ended := library.Absorb(queue)
	read()
	return checkCount("keys due before memory was read", ended+queue.Len(), 0)
}

func countFailedOnce[K Key](queue workqueue.TypedRateLimitingInterface[K]) (count int) {
	for i := range million {
		if queue.NumRequeues(generate[K](i)) == 1 {
			count++
		}
	}
	return count
}

func memoryBackoff[K Key](library Library[K]) (Figures, error) {
	memory := newGauge()
	queue := library.NewRetryQueue(backoff[K](time.Minute))
	defer queue.ShutDown()
	var result Figures
	err := backOff(library, queue, func() { result = footprint[K](memory) })
	return result, errors.Join(err, memory.err,
		checkCount("keys with one failure", countFailedOnce(queue), million))
}

func memoryKept[K Key](library Library[K]) (Figures, error) {
	memory := newGauge()
	queue := library.NewRetryQueue(backoff[K](10 * time.Second))
	defer queue.ShutDown()
	var peak float64
	if err := backOff(library, queue, func() { peak = memory.afterGC() }); err != nil {
		return nil, err
	}
	if err := checkCount("ready keys", AwaitReady(queue, million), million); err != nil {
		return nil, err
	}
	peak = max(peak, memory.afterGC())

	var got tally
	for range million {
		key, _ := queue.Get()
		got.add(word(key))
		queue.Forget(key)
		queue.Done(key)
	}
	time.Sleep(2 * time.Second)
	result := footprint[K](memory)
	result["peak_bytes_per_key"] = peak / million
	return result, errors.Join(memory.err, checkTally(got, tallyOf(million, generate[K])),
		checkCount("keys left", queue.Len(), 0))
}

func memorySurvivors[K Key](library Library[K]) (Figures, error) {
	const survivors = 10_000
	survives, order := touched[bool](million), shuffled(million)
	for i := range survivors {
		survives[order(i)] = true
	}
	memory := newGauge()
	queue := library.NewRetryQueue(backoff[K](time.Hour))
	defer queue.ShutDown()
	if err := fill(queue); err != nil {
		return nil, err
	}

	var got tally
	for _, fails := range survives {
		key, _ := queue.Get()
		got.add(word(key))
		if fails {
			queue.AddRateLimited(key)
		} else {
			queue.Forget(key)
		}
		queue.Done(key)
	}
	time.Sleep(2 * time.Second)
	result := footprint[K](memory)
	return result, errors.Join(memory.err, checkTally(got, tallyOf(million, generate[K])),
		checkCount("ready keys", queue.Len(), 0),
		checkCount("keys with one failure", countFailedOnce(queue), survivors))
}

// memoryBurst forces no collection: it shows what the process holds as it runs.
func memoryBurst[K Key](library Library[K]) (Figures, error) {
	memory := newGauge()
	queue := library.NewQueue()
	defer queue.ShutDown()

	var sampler sync.WaitGroup
	result := Figures{}
	origin := time.Now()
	sampler.Go(func() {
		for i := range 60 {
			sleepUntil(origin, time.Duration(i)*100*time.Millisecond)
			result[fmt.Sprintf("mb_%02d", i)] = memory.read() / 1e6
		}
	})
	err := fill(queue)
	sleepUntil(origin, 2*time.Second)
	var got tally
	take(queue, queue.Len(), &got)
	sampler.Wait()

	result["inputs"] = digestOf(million, generate[K]).figure()
	return result, errors.Join(err, memory.err, checkTally(got, tallyOf(million, generate[K])))
}
