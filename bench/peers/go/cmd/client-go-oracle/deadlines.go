package main

import "slices"

// deadlines keeps any two pending delays out of one millisecond, where neither queue promises an
// order. Times are milliseconds since the trace began.
type deadlines struct {
	now     int64
	ofKey   []int64 // Pending only if later than now.
	pending []int64 // Sorted.
}

// delay notes that the key is to be added after this long, or returns false if it must not be.
func (d *deadlines) delay(key int, wait int64) bool {
	due, old := d.now+wait, d.ofKey[key]
	if wait <= 0 || (d.now < old && old <= due) {
		return true
	}
	at, taken := slices.BinarySearch(d.pending, due)
	if taken {
		return false
	}
	d.pending = slices.Insert(d.pending, at, due)
	if at, found := slices.BinarySearch(d.pending, old); found {
		d.pending = slices.Delete(d.pending, at, at+1)
	}
	d.ofKey[key] = due
	return true
}

func (d *deadlines) advance(step int64) {
	d.now += step
	passed, _ := slices.BinarySearch(d.pending, d.now+1)
	d.pending = d.pending[passed:]
}
