// Package monitoring links controller-runtime's Prometheus metrics for work queues, and checks what
// they counted. They are on for every queue that has a name, whichever library made it.
package monitoring

import (
	"fmt"

	// The provider is internal. This package imports it, and it then registers itself with client-go.
	_ "sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
)

// QueueName is the name of a run's one monitored queue.
const QueueName = "bench"

// Check fails unless the metrics timed this many runs, counted an add for each, and kept a depth
// for each priority. Every run must have ended.
func Check(runs, priorities int) error {
	families, err := metrics.Registry.Gather()
	if err != nil {
		return err
	}
	var adds, waits, works, depths int
	for _, family := range families {
		for _, series := range family.GetMetric() {
			switch family.GetName() {
			case "workqueue_adds_total":
				adds += int(series.GetCounter().GetValue())
			case "workqueue_queue_duration_seconds":
				waits += int(series.GetHistogram().GetSampleCount())
			case "workqueue_work_duration_seconds":
				works += int(series.GetHistogram().GetSampleCount())
			case "workqueue_depth":
				depths++
			}
		}
	}
	// A pipeline ends with its sentinel added once more.
	if adds < runs || adds > runs+1 || waits != runs || works != runs || depths != priorities {
		return fmt.Errorf(
			"the metrics have %d adds, %d waits, %d runs and %d depths, after %d runs at %d priorities",
			adds, waits, works, depths, runs, priorities)
	}
	return nil
}
