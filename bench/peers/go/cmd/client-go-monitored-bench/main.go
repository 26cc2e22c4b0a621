// Command client-go-monitored-bench runs the rows on which client-go's workqueue has its metrics
// on. client-go-bench lists these rows, and hands them over to this program.
package main

import (
	"k8s.io/client-go/util/workqueue"

	"reconq/bench/peers/monitoring"
	"reconq/bench/peers/workloads"
)

func newQueue[K workloads.Key]() workqueue.TypedRateLimitingInterface[K] {
	return workqueue.NewTypedRateLimitingQueueWithConfig(workloads.DefaultBackoff[K](),
		workqueue.TypedRateLimitingQueueConfig[K]{Name: monitoring.QueueName})
}

// checkMetrics expects one depth, since the queue has no priorities.
func checkMetrics(runs int) error { return monitoring.Check(runs, 1) }

func monitored[K workloads.Key]() (workloads.Figures, error) {
	queue := newQueue[K]()
	return workloads.Monitored(queue, func(key K, _ int) { queue.Add(key) }, checkMetrics)
}

func main() {
	workloads.Main("k8s.io/client-go", workloads.Rows{
		"monitored/uint64":  monitored[uint64],
		"monitored/string":  monitored[string],
		"end-to-end/string": endToEnd,
	})
}
