package workloads

// The rows that replay a stream of events, in which keys repeat.

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"strings"
	"sync"
)

// readPodKeys returns the key of each recorded event.
func readPodKeys() ([]string, error) {
	path := os.Getenv("RECONQ_POD_KEYS")
	if path == "" {
		return nil, errors.New("set RECONQ_POD_KEYS to a file with one key a line")
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	names := strings.Fields(string(text))
	if len(names) == 0 {
		return nil, fmt.Errorf("%s has no keys", path)
	}
	for _, name := range names {
		if len("c0/")+len(name) < 8 {
			return nil, fmt.Errorf("%s: the key %q is too short for a checksum", path, name)
		}
	}
	return names, nil
}

// podEvents repeats each event in 250 clusters.
func podEvents[K Key](names []string) []K {
	const copies = 250
	events := make([]K, len(names)*copies)
	if isInteger(events[0]) {
		ranks := map[string]int{}
		for _, name := range names {
			if _, seen := ranks[name]; !seen {
				ranks[name] = len(ranks)
			}
		}
		for i := range events {
			events[i] = generate[K](i%copies*len(ranks) + ranks[names[i/copies]])
		}
		return events
	}
	var lines strings.Builder
	for i := range events {
		fmt.Fprintf(&lines, "c%d/%s\n", i%copies, names[i/copies])
	}
	for i, key := range strings.Fields(lines.String()) {
		events[i] = as[K](key)
	}
	return events
}

func pods[K Key](library Library[K]) (Figures, error) {
	names, err := readPodKeys()
	if err != nil {
		return nil, err
	}
	return replay(library, podEvents[K](names))
}

func zipf[K Key](library Library[K]) (Figures, error) {
	keys := newTable[K](2*million, zipfRanks(million))
	events := make([]K, keys.size)
	for i := range events {
		events[i] = keys.at(i)
	}
	return replay(library, events)
}

// replay copies no key, since the producer cannot know which are new.
func replay[K Key](library Library[K], events []K) (Figures, error) {
	sentinel := Sentinel[K]()
	queue := library.NewRetryQueue(DefaultBackoff[K]())
	defer queue.ShutDown()

	var worker sync.WaitGroup
	runs := touched[K](len(events))[:0]
	worker.Go(func() {
		mine := runs
		// A key that was added while it ran may come out after the sentinel.
		for ending := false; !ending || queue.Len() > 0; {
			key, _ := queue.Get()
			if key == sentinel {
				ending = true
			} else {
				mine = append(mine, key)
			}
			queue.Forget(key)
			queue.Done(key)
		}
		runs = mine
	})
	elapsed := timed(func() {
		for _, key := range events {
			queue.Add(key)
		}
		queue.Add(sentinel)
		worker.Wait()
	})

	var inputs digest
	for _, key := range events {
		inputs.add(word(key))
	}
	return speed(elapsed, len(events), inputs), checkRuns(runs, events)
}

func checkRuns[K Key](runs, events []K) error {
	if len(runs) > len(events) {
		return fmt.Errorf("%d runs for %d events", len(runs), len(events))
	}
	if ran, added := distinct(runs), distinct(events); !maps.Equal(ran, added) {
		return fmt.Errorf("the %d keys that ran are not the %d that were added", len(ran), len(added))
	}
	return nil
}

func distinct[K Key](keys []K) map[K]bool {
	set := map[K]bool{}
	for _, key := range keys {
		set[key] = true
	}
	return set
}
