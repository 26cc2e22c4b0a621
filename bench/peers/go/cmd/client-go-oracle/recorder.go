package main

import (
	"bufio"
	"fmt"
	"testing/synctest"
	"time"

	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"
)

func ms(count int64) time.Duration { return time.Duration(count) * time.Millisecond }

// quietClock is the bubble's clock, without the delaying queue's heartbeat. That only wakes its
// loop every 10 s, which would be most of the cost of a month's advance.
type quietClock struct{ clock.RealClock }

func (c quietClock) NewTicker(period time.Duration) clock.Ticker {
	ticker := c.RealClock.NewTicker(period)
	ticker.Stop()
	return ticker
}

// recorder makes each call on client-go's queue, and writes it with the answer. It must be made and
// used in one synctest bubble.
type recorder struct {
	out   *bufio.Writer
	queue workqueue.TypedRateLimitingInterface[string]
	steps int
}

func newRecorder(out *bufio.Writer, l limiter) *recorder {
	fmt.Fprintln(out, "limiter", l.header)
	config := workqueue.TypedRateLimitingQueueConfig[string]{Clock: quietClock{}}
	return &recorder{out: out, queue: workqueue.NewTypedRateLimitingQueueWithConfig(l.real, config)}
}

// write leaves any error for Flush to report.
func (r *recorder) write(words ...any) {
	fmt.Fprintln(r.out, words...)
	r.steps++
}

func (r *recorder) add(key string) {
	r.queue.Add(key)
	r.write("add", key)
}

func (r *recorder) after(key string, wait int64) {
	r.queue.AddAfter(key, ms(wait))
	r.write("after", key, wait)
}

func (r *recorder) limited(key string) {
	r.queue.AddRateLimited(key)
	r.write("limited", key)
}

func (r *recorder) forget(key string) {
	r.queue.Forget(key)
	r.write("forget", key)
}

func (r *recorder) get() (key string, closed bool) {
	if key, closed = r.queue.Get(); closed {
		r.write("get = closed")
	} else {
		r.write("get =", key)
	}
	return key, closed
}

func (r *recorder) done(key string) {
	r.queue.Done(key)
	r.write("done", key)
}

func (r *recorder) length() { r.write("len =", r.queue.Len()) }

func (r *recorder) requeues(key string) { r.write("requeues", key, "=", r.queue.NumRequeues(key)) }

// advance takes no real time. The bubble's clock moves only once the delaying queue has filed every
// delay and blocked, and Wait returns once it has added all that is due and blocked again.
func (r *recorder) advance(step int64) {
	time.Sleep(ms(step))
	synctest.Wait()
	r.write("advance", step)
}

func (r *recorder) shutdown() {
	r.queue.ShutDown()
	r.write("shutdown")
}
