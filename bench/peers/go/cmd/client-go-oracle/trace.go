package main

import (
	"bufio"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"
)

// No advance leaps once a trace is this old, which keeps it far inside the 222 years that reconq's
// deadlines span.
const leapsEnd = 30 * 365 * 24 * 3600 * 1000

// trace chooses the steps.
type trace struct {
	dice
	record    *recorder
	limiter   limiter
	deadlines deadlines
	names     []string
	held      []string
	closed    bool
	delayBits int
	last      int // The key of the previous step.
}

// writeTrace returns the number of steps.
func writeTrace(out *bufio.Writer, seed uint64) int {
	fmt.Fprintln(out, "# trace", seed)
	t := &trace{dice: dice{rand.New(rand.NewPCG(seed, 1))}}
	t.limiter = randomLimiter(t.dice)
	t.record = newRecorder(out, t.limiter)
	t.delayBits = t.pick(3, 6, 6, 10, 16, 24, 33)

	keys, length := t.pick(1, 2, 3, 8, 30, 200, 1000), t.pick(50, 500, 2000, 6000)
	forgets, backlog := !t.oneIn(3), 0
	switch t.IntN(80) {
	case 0: // Long enough for one key to fail more often than reconq counts.
		keys, length, forgets = 1, 60_000, false
	case 1: // A backlog of several of a lane's pieces.
		keys, length, backlog = 30_000, 60_000, t.IntN(30_000)
	}
	t.nameKeys(keys)

	for _, key := range t.names[:backlog] {
		t.record.add(key)
	}
	for t.record.steps < length {
		t.phase(1+t.IntN(length/2), forgets)
	}
	if t.oneIn(2) { // A lost timer shows only once it is due.
		t.fireAll()
		t.drain()
	}
	t.record.shutdown()
	t.closed = true
	t.phase(t.IntN(100), forgets)
	t.fireAll()
	t.drain()
	t.record.get()
	return t.record.steps
}

func (t *trace) nameKeys(count int) {
	t.names = make([]string, count)
	t.deadlines.ofKey = make([]int64, count)
	for key := range t.names {
		t.names[key] = fmt.Sprintf("ns%d/pod-%d", key%7, key)
		if t.oneIn(50) {
			t.names[key] += strings.Repeat("x", int(t.magnitude(11)))
		}
	}
}

// phase takes steps in proportions of its own, so that the queue fills, churns and empties.
func (t *trace) phase(steps int, forgets bool) {
	var deck []func()
	deal := func(step func(), weights ...int) {
		for range t.pick(weights...) {
			deck = append(deck, step)
		}
	}
	deal(func() { t.record.add(t.names[t.key()]) }, 0, 2, 6, 40)
	deal(t.after, 0, 2, 6, 40)
	deal(t.limited, 0, 2, 6, 40)
	deal(t.get, 0, 4, 12, 30)
	deal(t.done, 0, 4, 12, 30)
	deal(t.advance, 0, 1, 4, 8)
	deal(t.record.length, 2)
	deal(t.requeues, 1)
	if forgets {
		deal(func() { t.record.forget(t.names[t.key()]) }, 0, 1, 4)
	}
	for range steps {
		deck[t.IntN(len(deck))]()
	}
}

// key often repeats, so that calls meet on one key even among many.
func (t *trace) key() int {
	if !t.oneIn(4) {
		t.last = t.IntN(len(t.names))
	}
	return t.last
}

func (t *trace) after() {
	key, wait := t.key(), t.magnitude(t.delayBits)
	if t.oneIn(10) {
		wait = -wait
	}
	for !t.deadlines.delay(key, wait) {
		wait += 1 + t.Int64N(2*wait)
	}
	t.record.after(t.names[key], wait)
}

func (t *trace) limited() {
	key := t.key()
	delay := t.limiter.forecast(t.names[key])
	if !t.deadlines.delay(key, int64((delay+time.Millisecond-1)/time.Millisecond)) {
		t.advanceBy(1)
		return
	}
	t.record.limited(t.names[key])
	t.limiter.follow()
}

func (t *trace) requeues() {
	if t.limiter.perKey != nil && !t.closed {
		t.record.requeues(t.names[t.key()])
	}
}

func (t *trace) get() {
	if !t.closed && t.record.queue.Len() == 0 { // It would block.
		if t.oneIn(8) {
			t.record.length()
		}
	} else if key, closed := t.record.get(); !closed {
		t.held = append(t.held, key)
	}
}

func (t *trace) done() {
	if len(t.held) == 0 {
		return
	}
	at, last := t.IntN(len(t.held)), len(t.held)-1
	t.record.done(t.held[at])
	t.held[at] = t.held[last]
	t.held = t.held[:last]
}

func (t *trace) advance() {
	pending := t.deadlines.pending
	switch {
	case t.deadlines.now > leapsEnd:
		t.advanceBy(t.magnitude(6))
	case len(pending) > 0 && t.oneIn(2): // To see that a timer is neither early nor late.
		at := min(int(t.magnitude(2)), len(pending)-1)
		t.advanceBy(pending[at] - t.deadlines.now - 1)
		t.record.length()
		t.advanceBy(1)
		t.record.length()
	case t.oneIn(30):
		t.advanceBy(t.magnitude(t.delayBits))
	default:
		t.advanceBy(t.magnitude(4))
	}
}

func (t *trace) advanceBy(step int64) {
	t.deadlines.advance(step)
	t.record.advance(step)
}

func (t *trace) fireAll() {
	if pending := t.deadlines.pending; len(pending) > 0 {
		t.advanceBy(pending[len(pending)-1] - t.deadlines.now)
	}
}

func (t *trace) drain() {
	for len(t.held) > 0 || t.record.queue.Len() > 0 {
		if len(t.held) == 0 {
			t.get()
		}
		t.done()
	}
	t.record.length()
}
