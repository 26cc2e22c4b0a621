package main

// The keys, orders and delays of the workloads. bench/inputs.hpp makes the same ones, and
// scripts/bench compares the two sides' digests.

import (
	"fmt"
	"strings"
	"time"
)

const (
	keyCount  = 1_000_000
	keyLength = 32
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

// keyKind is one of the two key types.
type keyKind[K comparable] struct {
	name string
	// generate returns key i in storage of its own, and leaves no garbage.
	generate func(i int) K
	// table lays keyCount keys end to end. It holds no pointers, so the collector never scans it.
	table func(index func(position int) int) func(position int) K
	// clone charges the queue for its own copy of the key's bytes.
	clone func(K) K
	// word is a cheap summary of a key, for checksums.
	word func(K) uint64
	// fold adds all of a key to a digest.
	fold func(*digest, K)
}

var integerKeys = keyKind[uint64]{
	name:     "uint64",
	generate: func(i int) uint64 { return mix(uint64(i)) },
	table: func(index func(int) int) func(int) uint64 {
		keys := make([]uint64, keyCount)
		for position := range keys {
			keys[position] = mix(uint64(index(position)))
		}
		return func(position int) uint64 { return keys[position] }
	},
	clone: func(key uint64) uint64 { return key },
	word:  func(key uint64) uint64 { return key },
	fold:  (*digest).add,
}

var stringKeys = keyKind[string]{
	name: "string",
	generate: func(i int) string {
		text := keyText(i)
		return string(text[:])
	},
	table: func(index func(int) int) func(int) string {
		var builder strings.Builder
		builder.Grow(keyCount * keyLength)
		for position := range keyCount {
			text := keyText(index(position))
			builder.Write(text[:])
		}
		keys := builder.String()
		return func(position int) string { return keys[position*keyLength:][:keyLength] }
	},
	clone: strings.Clone,
	word:  func(key string) uint64 { return littleEndian(key[keyLength-8:]) },
	fold: func(d *digest, key string) {
		for ; key != ""; key = key[8:] {
			d.add(littleEndian(key))
		}
	},
}

// keyText is like "tenant-0042/pod-5f0c3a9be1d27c44".
func keyText(i int) (text [keyLength]byte) {
	copy(text[:], "tenant-0000/pod-")
	for at, tenant := 10, i%1000; tenant > 0; at, tenant = at-1, tenant/10 {
		text[at] = byte('0' + tenant%10)
	}
	for at, bits := keyLength-1, mix(uint64(i)); at >= 16; at, bits = at-1, bits>>4 {
		text[at] = "0123456789abcdef"[bits&15]
	}
	return text
}

func littleEndian(s string) uint64 {
	_ = s[7]
	return uint64(s[0]) | uint64(s[1])<<8 | uint64(s[2])<<16 | uint64(s[3])<<24 |
		uint64(s[4])<<32 | uint64(s[5])<<40 | uint64(s[6])<<48 | uint64(s[7])<<56
}

func inOrder(position int) int { return position }

// shuffled is a fixed Fisher-Yates permutation.
func shuffled() func(position int) int {
	order := make([]int, keyCount)
	for i := range order {
		order[i] = i
	}
	for i := keyCount - 1; i > 0; i-- {
		j := mix(shuffleStream+uint64(i)) % uint64(i+1)
		order[i], order[j] = order[j], order[i]
	}
	return func(position int) int { return order[position] }
}

// armDelays are uniform from 1 to 60 s.
func armDelays() []time.Duration {
	delays := make([]time.Duration, keyCount)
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

func (kind keyKind[K]) digest(key func(int) K) (d digest) {
	for i := range keyCount {
		kind.fold(&d, key(i))
	}
	return d
}

// tally counts and sums the keys that came out of a queue.
type tally struct{ count, sum uint64 }

func (t *tally) add(word uint64) {
	t.count++
	t.sum += word
}

// checkEachOnce reports an error unless got covers each of the keys once.
func (kind keyKind[K]) checkEachOnce(got tally, key func(int) K) error {
	var want tally
	for i := range keyCount {
		want.add(kind.word(key(i)))
	}
	if got != want {
		return fmt.Errorf("the keys that came out tally %+v, not %+v", got, want)
	}
	return nil
}
