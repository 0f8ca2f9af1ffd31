package timeline

import (
	"slices"

	"github.com/rrscope/rrscope/app/moment"
)

// First returns the oldest record of a query that is accepted, or nil. A nil test accepts all.
func First(t Timeline, q Query, accept func(*Record) bool) (*Record, error) {
	return find(t.Forward, q, accept)
}

// Last returns the newest record of a query that is accepted, or nil. A nil test accepts all.
func Last(t Timeline, q Query, accept func(*Record) bool) (*Record, error) {
	return find(t.Backward, q, accept)
}

func find(search func(Query, Visitor) error, q Query, accept func(*Record) bool) (found *Record, err error) {
	err = search(q, func(r *Record) error {
		if accept != nil && !accept(r) {
			return nil
		}
		found = r.Clone()
		return Done
	})
	return found, err
}

// Clone returns a copy that a visitor may keep.
func (r *Record) Clone() *Record {
	kept := *r
	kept.Values = slices.Clone(r.Values)
	return &kept
}

// LastWrite returns the last write to any of some bytes before a moment, or nil.
func LastWrite(t Timeline, memory Range, before moment.Moment) (*Record, error) {
	return Last(t, Query{Watch: Writes, Ranges: []Range{memory}, Until: before}, nil)
}

// CallEnd returns the return or jump that ends the call whose return address is in a stack slot, or nil
// if none does. It was a return if the record's range starts at the slot and its instruction is one.
// The call must be running at from. It does not serve for Go, which moves its stacks.
func CallEnd(t Timeline, slot uint64, from moment.Moment) (*Record, error) {
	// An exception or a longjmp leaves for a frame further up, which may be any distance away.
	return First(t, Query{Watch: Leaves, Ranges: []Range{{slot, slot + stackReach}}, From: from, Eager: true},
		func(r *Record) bool { return r.At.Tid == from.Tid })
}

// stackReach is the usual limit of a thread's stack.
const stackReach = 8 << 20
