package workloads

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"time"
)

const million = 1_000_000

// Figures holds a run's results under the names that reconq-bench gives its counters.
type Figures map[string]float64

// Rows holds a program's rows by name.
type Rows map[string]func() (Figures, error)

// BareRows returns the rows that call a library's queues with their metrics off.
func BareRows(onIntegers Library[uint64], onStrings Library[string], onStructs Library[ObjectID]) Rows {
	rows := Rows{}
	addRows(rows, "uint64", onIntegers)
	addRows(rows, "string", onStrings)
	addRows(rows, "struct", onStructs)
	return rows
}

func addRows[K Key](rows Rows, keys string, library Library[K]) {
	add := func(workload string, run func(Library[K]) (Figures, error)) {
		rows[workload+"/"+keys] = func() (Figures, error) { return run(library) }
	}
	addSized := func(workload string, run func(Library[K], int) (Figures, error), size int) {
		rows[workload+"/"+keys] = func() (Figures, error) { return run(library, size) }
	}
	addSized("cycle-1k", cycle[K], 1_000)
	addSized("cycle-10k", cycle[K], 10_000)
	addSized("cycle-100k", cycle[K], 100_000)
	addSized("cycle-1M", cycle[K], million)
	for threads := 1; threads <= max(4, runtime.NumCPU()); threads *= 2 {
		addSized(fmt.Sprintf("pipeline-%d+%d", threads, threads), pipeline[K], threads)
	}
	if isStruct(*new(K)) {
		return
	}
	addSized("cycle-10M", cycle[K], 10*million)
	add("duplicate", duplicate[K])
	add("hot-key", hotKey[K])
	addSized("arm", arm[K], million)
	addSized("arm-10M", arm[K], 10*million)
	addSized("lateness", lateness[K], 0)
	addSized("lateness-loaded", lateness[K], million)
	add("retry-storm", retryStorm[K])
	add("memory-ready", memoryReady[K])
	add("memory-backoff", memoryBackoff[K])
	add("memory-kept", memoryKept[K])
	add("memory-survivors", memorySurvivors[K])
	add("memory-burst", memoryBurst[K])
	add("add-tail", addTail[K])
	add("churn", churn[K])
	add("wake", wake[K])
	add("idle", idle[K])
	add("pods", pods[K])
	add("zipf", zipf[K])
}

// PrintVersion prints the versions of a module and of Go.
func PrintVersion(module string) error {
	if build, ok := debug.ReadBuildInfo(); ok {
		for _, dependency := range build.Deps {
			if dependency.Path == module {
				_, err := fmt.Printf("%s %s, %s\n", module, dependency.Version, runtime.Version())
				return err
			}
		}
	}
	return fmt.Errorf("the build does not record the version of %s", module)
}

func run(module string, rows Rows, args []string) error {
	switch {
	case len(args) != 1:
		return errors.New("give one argument: a row, --list or --version")
	case args[0] == "--version":
		return PrintVersion(module)
	case args[0] == "--list":
		_, err := fmt.Println(strings.Join(slices.Sorted(maps.Keys(rows)), "\n"))
		return err
	case rows[args[0]] == nil:
		return fmt.Errorf("no row is named %q; --list prints them", args[0])
	}
	// Get would wait for ever for a key that was lost.
	time.AfterFunc(30*time.Minute, func() { fail(fmt.Errorf("%s: timed out", args[0])) })
	result, err := rows[args[0]]()
	if err != nil {
		return fmt.Errorf("%s: %w", args[0], err)
	}
	return json.NewEncoder(os.Stdout).Encode(result)
}

func fail(err error) {
	fmt.Fprintln(os.Stderr, err)
	os.Exit(1)
}

// Main runs the row that the command line names, and prints its figures as one JSON object.
// The library comes from the given module.
func Main(module string, rows Rows) {
	if err := run(module, rows, os.Args[1:]); err != nil {
		fail(err)
	}
}
