// Command peers runs one benchmark row on client-go's workqueue and prints its figures as one JSON
// object. It mirrors reconq-bench; docs/benchmarks.md gives the method.
package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
)

// figures holds a run's results under the names that reconq-bench gives its counters.
type figures map[string]float64

type row func() (figures, error)

func addRows[K comparable](rows map[string]row, kind keyKind[K]) {
	add := func(workload string, run func(keyKind[K]) (figures, error)) {
		rows[workload+"/"+kind.name] = func() (figures, error) { return run(kind) }
	}
	add("cycle-1M", cycle[K])
	add("duplicate", duplicate[K])
	for _, threads := range []int{1, 2, 4} {
		add(fmt.Sprintf("pipeline-%d+%d", threads, threads), func(kind keyKind[K]) (figures, error) {
			return pipeline(kind, threads)
		})
	}
	add("arm", arm[K])
	add("memory-ready", memoryReady[K])
	add("memory-backoff", memoryBackoff[K])
	add("memory-kept", memoryKept[K])
}

func run(args []string) error {
	rows := map[string]row{}
	addRows(rows, integerKeys)
	addRows(rows, stringKeys)
	if len(args) != 1 || rows[args[0]] == nil {
		return fmt.Errorf("name one row of: %s", strings.Join(slices.Sorted(maps.Keys(rows)), " "))
	}
	result, err := rows[args[0]]()
	if err != nil {
		return fmt.Errorf("%s: %w", args[0], err)
	}
	return json.NewEncoder(os.Stdout).Encode(result)
}

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}
