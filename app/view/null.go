// Package view holds the shapes that many replies share.
package view

import (
	"encoding/json"
	"strconv"
)

// Text is a string that is null in JSON when it is empty.
type Text string

// Number is an integer that is null in JSON when it is zero.
type Number int

// MarshalJSON implements json.Marshaler.
func (t Text) MarshalJSON() ([]byte, error) {
	if t == "" {
		return []byte("null"), nil
	}
	return Marshal(string(t))
}

// MarshalJSON implements json.Marshaler.
func (n Number) MarshalJSON() ([]byte, error) {
	if n == 0 {
		return []byte("null"), nil
	}
	return json.RawMessage(strconv.Itoa(int(n))), nil
}
