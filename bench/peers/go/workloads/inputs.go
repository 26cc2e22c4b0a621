package workloads

// The orders and delays of the workloads. bench/inputs.hpp makes the same ones, and scripts/bench
// compares the two sides' digests.

import (
	"slices"
	"time"
)

// Each use of mix draws from a range of positions of its own. Keys start at 0.
const (
	shuffleStream = 1 << 32
	delayStream   = 2 << 32
	sentinelIndex = 3 << 32
)

// mix is SplitMix64's output for position i. It is a bijection, so keys are distinct.
func mix(i uint64) uint64 {
	x := (i + 1) * 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

func inOrder(position int) int { return position }

// shuffled is a fixed Fisher-Yates permutation.
func shuffled(count int) func(position int) int {
	order := make([]int, count)
	for i := range order {
		order[i] = i
	}
	for i := count - 1; i > 0; i-- {
		j := mix(shuffleStream+uint64(i)) % uint64(i+1)
		order[i], order[j] = order[j], order[i]
	}
	return func(position int) int { return order[position] }
}

// zipfRanks draws ranks below count, each with a weight of 2^40 / (rank + 1).
func zipfRanks(count int) func(event int) int {
	cumulative := make([]uint64, count)
	var total uint64
	for rank := range cumulative {
		total += 1 << 40 / uint64(rank+1)
		cumulative[rank] = total
	}
	return func(event int) int {
		rank, _ := slices.BinarySearch(cumulative, mix(uint64(event))%total+1)
		return rank
	}
}

// armDelays are uniform from 1 to 60 s.
func armDelays(count int) []time.Duration {
	delays := make([]time.Duration, count)
	for i := range delays {
		delays[i] = time.Second + time.Duration(mix(delayStream+uint64(i))%uint64(59*time.Second))
	}
	return delays
}

// digest is an order-sensitive hash of a run's inputs.
type digest uint64

func (d *digest) add(word uint64) { *d = digest(mix(uint64(*d) ^ word)) }

// figure keeps few enough bits to pass through JSON exactly.
func (d digest) figure() float64 { return float64(d >> 32) }

// digestOf covers the first count keys, and every byte of a string.
func digestOf[K Key](count int, keyAt func(int) K) (d digest) {
	for i := range count {
		key := keyAt(i)
		if !isString(key) {
			d.add(word(key))
			continue
		}
		for text := as[string](key); text != ""; text = text[8:] {
			d.add(littleEndian(text))
		}
	}
	return d
}

func (t *table[K]) digest() digest { return digestOf(t.size, t.at) }
