package workloads

import "fmt"

// tally counts and sums the keys that came out of a queue.
type tally struct{ count, sum uint64 }

func (t *tally) add(word uint64) {
	t.count++
	t.sum += word
}

func (t tally) times(n int) tally { return tally{t.count * uint64(n), t.sum * uint64(n)} }

func total(tallies []tally) (all tally) {
	for _, part := range tallies {
		all.count += part.count
		all.sum += part.sum
	}
	return all
}

// tallyOf covers each of the first count keys once.
func tallyOf[K Key](count int, keyAt func(int) K) (t tally) {
	for i := range count {
		t.add(word(keyAt(i)))
	}
	return t
}

func (t *table[K]) tally() tally { return tallyOf(t.size, t.at) }

func checkTally(got, want tally) error {
	if got != want {
		return fmt.Errorf("the keys that came out tally %+v, not %+v", got, want)
	}
	return nil
}

func checkCount(what string, got, want int) error {
	if got != want {
		return fmt.Errorf("%s: %d, not %d", what, got, want)
	}
	return nil
}
