package mi

import (
	"errors"
	"fmt"
	"strings"
)

// Type is the character that starts a record.
type Type byte

// The types of record.
const (
	Result  Type = '^'
	Exec    Type = '*'
	Status  Type = '+'
	Notify  Type = '='
	Console Type = '~'
	Target  Type = '@'
	Log     Type = '&'
	Prompt  Type = '('
)

// MaxDepth is the deepest nesting that Parse accepts.
const MaxDepth = 100

// Record is one line of gdb's output.
type Record struct {
	Token string
	Type  Type
	Class string // "done", "stopped" and so on; empty for a stream
	Value        // a tuple of results, or the string of a stream
}

// Parse reads one line of output, with or without its line ending.
func Parse(line string) (Record, error) {
	line = strings.TrimRight(line, "\r\n")
	if strings.TrimRight(line, " ") == "(gdb)" {
		return Record{Type: Prompt}, nil
	}
	p := parser{rest: line}
	record, err := p.record()
	if err == nil && p.rest != "" {
		err = errors.New("text after the record")
	}
	if err != nil {
		return Record{}, fmt.Errorf("not GDB/MI at byte %d: %w", len(line)-len(p.rest), err)
	}
	return record, nil
}

type parser struct {
	rest  string
	depth int
}

func (p *parser) skip(b byte) bool {
	if p.rest == "" || p.rest[0] != b {
		return false
	}
	p.rest = p.rest[1:]
	return true
}

func (p *parser) takeWhile(wanted func(byte) bool) (taken string) {
	n := 0
	for n < len(p.rest) && wanted(p.rest[n]) {
		n++
	}
	taken, p.rest = p.rest[:n], p.rest[n:]
	return taken
}

func isDigit(b byte) bool { return '0' <= b && b <= '9' }

func isNameByte(b byte) bool {
	return isDigit(b) || 'a' <= b|0x20 && b|0x20 <= 'z' || b == '-' || b == '_' || b == '.'
}

func (p *parser) record() (record Record, err error) {
	record.Token = p.takeWhile(isDigit)
	if p.rest == "" {
		return record, errors.New("no record type")
	}
	record.Type, p.rest = Type(p.rest[0]), p.rest[1:]
	switch record.Type {
	case Console, Target, Log:
		record.Value, err = p.string()
	case Result, Exec, Status, Notify:
		if record.Class = p.takeWhile(isNameByte); record.Class == "" {
			return record, errors.New("no class")
		}
		record.Kind = Tuple
		if p.skip(',') {
			record.Members, err = p.members()
		}
	default:
		err = errors.New("unknown record type")
	}
	return record, err
}

func (p *parser) members() (members []Member, err error) {
	for {
		member := Member{Name: p.takeWhile(isNameByte)}
		if member.Name != "" && !p.skip('=') {
			return nil, errors.New("a name without a value")
		}
		if member.Value, err = p.value(); err != nil {
			return nil, err
		}
		members = append(members, member)
		if !p.skip(',') {
			return members, nil
		}
	}
}

func (p *parser) value() (Value, error) {
	switch {
	case p.skip('{'):
		return p.group(Tuple, '}')
	case p.skip('['):
		return p.group(List, ']')
	}
	return p.string()
}

func (p *parser) group(kind Kind, closer byte) (Value, error) {
	if p.skip(closer) {
		return Value{Kind: kind}, nil
	}
	if p.depth++; p.depth > MaxDepth {
		return Value{}, errors.New("nested too deeply")
	}
	members, err := p.members()
	p.depth--
	if err == nil && !p.skip(closer) {
		err = fmt.Errorf("no closing %c", closer)
	}
	return Value{Kind: kind, Members: members}, err
}

// string decodes exactly one layer of escapes. strconv.Unquote would not do: gdb writes \e.
func (p *parser) string() (Value, error) {
	if !p.skip('"') {
		return Value{}, errors.New("no value")
	}
	var text strings.Builder
	for {
		at := strings.IndexAny(p.rest, `"\`)
		if at < 0 || (p.rest[at] == '\\' && at+1 == len(p.rest)) {
			return Value{}, errors.New("a string does not end")
		}
		text.WriteString(p.rest[:at])
		closed := p.rest[at] == '"'
		if p.rest = p.rest[at+1:]; closed {
			return Value{Kind: String, Text: text.String()}, nil
		}
		text.WriteByte(p.escape())
	}
}

func (p *parser) escape() (b byte) {
	digits := 0
	for ; digits < min(3, len(p.rest)) && '0' <= p.rest[digits] && p.rest[digits] <= '7'; digits++ {
		b = b<<3 | (p.rest[digits] - '0')
	}
	if digits == 0 {
		b = p.rest[0]
		if at := strings.IndexByte("abefnrtv", b); at >= 0 {
			b = "\a\b\x1b\f\n\r\t\v"[at]
		}
	}
	p.rest = p.rest[max(digits, 1):]
	return b
}

// Quote writes any bytes as one MI string, on one line.
func Quote(text string) string {
	var out strings.Builder
	out.WriteByte('"')
	for _, b := range []byte(text) {
		switch {
		case b == '"' || b == '\\':
			out.Write([]byte{'\\', b})
		case b < ' ' || b == 0x7f:
			fmt.Fprintf(&out, `\%03o`, b)
		default:
			out.WriteByte(b)
		}
	}
	out.WriteByte('"')
	return out.String()
}
