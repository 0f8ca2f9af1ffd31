// Package mi speaks GDB's machine interface: a parser for its output and a client.
package mi

import "strconv"

// Kind says which form a Value has.
type Kind int

// The forms of a value. The zero Value is Missing.
const (
	Missing Kind = iota
	String
	Tuple
	List
)

// Value is a string, a tuple or a list. Members keep their order and need
// neither a name nor a unique one, because gdb's do not.
type Value struct {
	Kind    Kind
	Text    string // the exact bytes, which need not be UTF-8
	Members []Member
}

// Member is one entry of a tuple or a list.
type Member struct {
	Name string
	Value
}

// Get returns the first member with the name, or a Missing value.
func (v Value) Get(name string) Value {
	for _, member := range v.Members {
		if member.Name == name {
			return member.Value
		}
	}
	return Value{}
}

// All returns every member with the name.
func (v Value) All(name string) (values []Value) {
	for _, member := range v.Members {
		if member.Name == name {
			values = append(values, member.Value)
		}
	}
	return values
}

// Str returns the text of the named member, or "".
func (v Value) Str(name string) string { return v.Get(name).Text }

// Int returns the named member as a number, or 0.
func (v Value) Int(name string) int {
	n, _ := strconv.Atoi(v.Str(name))
	return n
}
