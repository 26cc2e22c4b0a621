package workloads

// Updates is the input of the end-to-end row: some passes over a set of objects.
type Updates struct {
	Objects, Passes int
	keys            *table[string]
	order           func(position int) int
}

// NewUpdates makes the objects' keys, and the order that every pass takes.
func NewUpdates(objects, passes int) *Updates {
	return &Updates{objects, passes, newTable[string](objects, inOrder), shuffled(objects)}
}

// Key returns the key of the object with this index.
func (u *Updates) Key(index int) string { return u.keys.at(index) }

// Index returns the index of the object that each pass updates at this position.
func (u *Updates) Index(position int) int { return u.order(position) }

// Time runs work, which handles every update, and returns the row's figures.
func (u *Updates) Time(work func()) Figures {
	inputs := digestOf(u.Objects, func(position int) string { return u.Key(u.Index(position)) })
	return speed(timed(work), u.Objects*u.Passes, inputs)
}
