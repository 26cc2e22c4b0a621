package workloads

// The three key types. Go calls a type parameter's methods indirectly, which would charge the queue
// for the harness. These functions branch on the key's size instead, which is a constant.

import (
	"strings"
	"unsafe"
)

// Key is the type of a row's keys.
type Key interface{ uint64 | string | ObjectID }

// ObjectID is a key of a user's own type. It has no padding, so a map hashes it in one call.
type ObjectID struct{ kind, tenant, uid uint64 }

const keyLength = 32

func isInteger[K Key](key K) bool { return unsafe.Sizeof(key) == 8 }

func isStruct[K Key](key K) bool { return unsafe.Sizeof(key) == unsafe.Sizeof(ObjectID{}) }

func isString[K Key](key K) bool { return unsafe.Sizeof(key) == unsafe.Sizeof("") }

// as converts between K and the type that its size has shown it to be.
func as[To, From Key](key From) To { return *(*To)(unsafe.Pointer(&key)) }

// generate returns key i in storage of its own, and leaves no garbage.
func generate[K Key](i int) (key K) {
	if isInteger(key) {
		return as[K](mix(uint64(i)))
	}
	if isStruct(key) {
		return as[K](ObjectID{kind: uint64(i % 7), tenant: uint64(i % 1000), uid: mix(uint64(i))})
	}
	text := keyText(i)
	return as[K](string(text[:]))
}

// Sentinel is a key that is in no table.
func Sentinel[K Key]() K { return generate[K](sentinelIndex) }

// clone charges the queue for its own copy of the key's bytes.
func clone[K Key](key K) K {
	if !isString(key) {
		return key
	}
	return as[K](strings.Clone(as[string](key)))
}

// word is a cheap summary of a key, for checksums: a string's last eight bytes.
func word[K Key](key K) uint64 {
	if isInteger(key) {
		return as[uint64](key)
	}
	if isStruct(key) {
		id := as[ObjectID](key)
		return id.kind + id.tenant + id.uid
	}
	text := as[string](key)
	return littleEndian(text[len(text)-8:])
}

// fingerprint tells generated keys apart. word cannot: it holds only half of a string's digits.
func fingerprint[K Key](key K) uint64 {
	if !isString(key) {
		return word(key)
	}
	return word(key) ^ mix(littleEndian(as[string](key)[keyLength-16:]))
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

// table lays keys end to end. They hold no pointers, so the collector never scans them.
type table[K Key] struct {
	size   int
	values []K    // Unless the keys are strings.
	text   string // If they are.
}

func newTable[K Key](size int, index func(position int) int) *table[K] {
	if !isString(*new(K)) {
		values := make([]K, size)
		for position := range values {
			values[position] = generate[K](index(position))
		}
		return &table[K]{size: size, values: values}
	}
	var builder strings.Builder
	builder.Grow(size * keyLength)
	for position := range size {
		text := keyText(index(position))
		builder.Write(text[:])
	}
	return &table[K]{size: size, text: builder.String()}
}

func (t *table[K]) at(position int) (key K) {
	if !isString(key) {
		return t.values[position]
	}
	return as[K](t.text[position*keyLength:][:keyLength])
}
