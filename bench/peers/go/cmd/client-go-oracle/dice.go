package main

import "math/rand/v2"

type dice struct{ *rand.Rand }

func (d dice) oneIn(n int) bool { return d.IntN(n) == 0 }

func (d dice) pick(choices ...int) int { return choices[d.IntN(len(choices))] }

// magnitude is below 2^bits, and as likely to have any one number of bits as another.
func (d dice) magnitude(bits int) int64 { return d.Int64N(2 << d.IntN(bits)) }
