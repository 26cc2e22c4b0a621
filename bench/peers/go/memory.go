package main

// These rows make each key as they add it. A table of keys on the heap would raise the collector's
// goal, and the queue would be charged for the extra garbage that this allows.

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"strings"
	"time"

	"k8s.io/client-go/util/workqueue"
)

// gauge reads resident bytes a key, above a baseline. It keeps its errors for the end of the run.
type gauge struct {
	baseline float64
	err      error
}

func newGauge() *gauge {
	var g gauge
	g.baseline = g.afterRelease()
	return &g
}

func (g *gauge) read() float64 {
	text, err := os.ReadFile("/proc/self/smaps_rollup")
	var kilobytes float64
	if err == nil {
		_, rest, _ := strings.Cut(string(text), "\nRss:")
		_, err = fmt.Sscan(rest, &kilobytes)
	}
	g.err = errors.Join(g.err, err)
	return kilobytes*1024/keyCount - g.baseline
}

// afterGC is what a running process holds.
func (g *gauge) afterGC() float64 {
	runtime.GC()
	return g.read()
}

// afterRelease is what is left once every free page is forced back to the system.
func (g *gauge) afterRelease() float64 {
	debug.FreeOSMemory()
	return g.read()
}

func (g *gauge) figures() figures {
	held := g.afterGC()
	return figures{"bytes_per_key": held, "released_bytes_per_key": g.afterRelease()}
}

func memoryReady[K comparable](kind keyKind[K]) (figures, error) {
	memory := newGauge()
	queue := workqueue.NewTyped[K]()
	defer queue.ShutDown()
	for i := range keyCount {
		queue.Add(kind.generate(i))
	}
	result := memory.figures()
	result["inputs"] = kind.digest(kind.generate).figure()
	return result, errors.Join(memory.err, checkCount("ready keys", queue.Len(), keyCount))
}

// backOff fails each key once, and calls read while all of them are delayed.
func backOff[K comparable](kind keyKind[K], queue workqueue.TypedRateLimitingInterface[K], read func()) error {
	for i := range keyCount {
		queue.AddRateLimited(kind.generate(i))
	}
	early := absorb(kind, queue)
	read()
	return checkCount("keys due before memory was read", int(early.count)+queue.Len(), 0)
}

func memoryBackoff[K comparable](kind keyKind[K]) (figures, error) {
	memory := newGauge()
	queue := newRetryQueue[K](time.Minute)
	defer queue.ShutDown()
	var result figures
	if err := backOff(kind, queue, func() { result = memory.figures() }); err != nil {
		return nil, err
	}
	failedOnce := 0
	for i := range keyCount {
		if queue.NumRequeues(kind.generate(i)) == 1 {
			failedOnce++
		}
	}
	result["inputs"] = kind.digest(kind.generate).figure()
	return result, errors.Join(memory.err, checkCount("keys with one failure", failedOnce, keyCount))
}

func memoryKept[K comparable](kind keyKind[K]) (figures, error) {
	memory := newGauge()
	queue := newRetryQueue[K](10 * time.Second)
	defer queue.ShutDown()
	var peak float64
	if err := backOff(kind, queue, func() { peak = memory.afterGC() }); err != nil {
		return nil, err
	}
	if err := awaitReady(queue, keyCount); err != nil {
		return nil, err
	}
	peak = max(peak, memory.afterGC())

	var got tally
	for range keyCount {
		key, _ := queue.Get()
		got.add(kind.word(key))
		queue.Forget(key)
		queue.Done(key)
	}
	time.Sleep(2 * time.Second)
	result := memory.figures()
	result["peak_bytes_per_key"] = peak
	result["inputs"] = kind.digest(kind.generate).figure()
	return result, errors.Join(memory.err, kind.checkEachOnce(got, kind.generate),
		checkCount("keys left", queue.Len(), 0))
}
