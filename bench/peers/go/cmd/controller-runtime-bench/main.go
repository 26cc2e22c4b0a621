// Command controller-runtime-bench runs one benchmark row on controller-runtime's priority queue.
package main

import (
	"reflect"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"

	"reconq/bench/peers/monitoring"
	"reconq/bench/peers/workloads"
)

// library makes queues with no name, which turns their metrics off. One type does every bare row.
type library[K workloads.Key] struct{}

func (library[K]) NewQueue() workqueue.TypedInterface[K] { return priorityqueue.New[K]("") }

func (library[K]) NewDelayingQueue() (workqueue.TypedDelayingInterface[K], workloads.CountHeld) {
	queue := priorityqueue.New[K]("")
	// The queue neither counts its delayed keys nor takes a clock, so this reads the size of its
	// map of keys. Only adds and gets write to that map, and both are over by then.
	countHeld := func(int) int { return reflect.ValueOf(queue).Elem().FieldByName("items").Len() }
	return queue, countHeld
}

func (library[K]) NewRetryQueue(backoff workqueue.TypedRateLimiter[K]) workqueue.TypedRateLimitingInterface[K] {
	return priorityqueue.New("", func(options *priorityqueue.Opts[K]) { options.RateLimiter = backoff })
}

// Absorb relies on Len, which empties the buffer of adds. It does so under the lock that the
// background flush holds throughout, so no earlier add can still be on its way.
func (library[K]) Absorb(queue workqueue.TypedDelayingInterface[K]) (ended int) {
	queue.Len()
	return 0
}

func monitored[K workloads.Key]() (workloads.Figures, error) {
	queue := priorityqueue.New(monitoring.QueueName, func(options *priorityqueue.Opts[K]) {
		options.RateLimiter = workloads.DefaultBackoff[K]()
	})
	// The options hold a pointer to the priority, so making them for each add would allocate.
	var options [workloads.MonitoredPriorities]priorityqueue.AddOpts
	for priority := range options {
		options[priority].Priority = new(priority)
	}
	add := func(key K, priority int) { queue.AddWithOpts(options[priority], key) }
	return workloads.Monitored(queue, add, func(runs int) error {
		return monitoring.Check(runs, len(options))
	})
}

func main() {
	rows := workloads.BareRows(library[uint64]{}, library[string]{}, library[workloads.ObjectID]{})
	rows["monitored/uint64"], rows["monitored/string"] = monitored[uint64], monitored[string]
	workloads.Main("sigs.k8s.io/controller-runtime", rows)
}
