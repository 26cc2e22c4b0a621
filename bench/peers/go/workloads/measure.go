package workloads

// Readings of time, CPU and memory.

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"time"
)

// timed collects the set-up's garbage first, as package testing does.
func timed(work func()) time.Duration {
	runtime.GC()
	start := time.Now()
	work()
	return time.Since(start)
}

func speed(elapsed time.Duration, count int, inputs digest) Figures {
	return Figures{"ns_per_key": float64(elapsed) / float64(count), "inputs": inputs.figure()}
}

// ProcessCPU is user and system time, over all threads.
func ProcessCPU() time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		fail(fmt.Errorf("getrusage: %w", err))
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// cpuPercent is the share of one core that the process uses during work.
func cpuPercent(work func()) float64 {
	start, before := time.Now(), ProcessCPU()
	work()
	return 100 * float64(ProcessCPU()-before) / float64(time.Since(start))
}

func sleepUntil(origin time.Time, offset time.Duration) { time.Sleep(offset - time.Since(origin)) }

// touched makes a slice whose pages are resident, so that filling it takes no page faults.
func touched[T any](size int) []T {
	slice := make([]T, size)
	clear(slice)
	return slice
}

// percentiles sorts the samples, and returns a reader of them in the given unit.
func percentiles(samples []time.Duration, unit time.Duration) func(p float64) float64 {
	slices.Sort(samples)
	return func(p float64) float64 {
		return float64(samples[min(len(samples)-1, int(p*float64(len(samples))))]) / float64(unit)
	}
}

// gauge reads resident bytes above a baseline. It keeps its errors for the end of the run.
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
	return kilobytes*1024 - g.baseline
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

// ReleasedGrowth takes a baseline, and returns a reader of the resident bytes above it. Each reading
// follows a collection and the release of every free page.
func ReleasedGrowth() func() (float64, error) {
	g := newGauge()
	return func() (float64, error) {
		bytes := g.afterRelease()
		return bytes, g.err
	}
}
