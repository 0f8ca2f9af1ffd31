package flow

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/rrscope/rrscope/app/rsp"
	"github.com/rrscope/rrscope/app/x86"
)

const (
	origin = 0x1000
	table  = 0x9000
)

// sketch is a function written one block to a word, as "name:what,targets". Each block is one instruction, a byte long.
type sketch struct {
	*Graph
	names   []string
	entries []byte
}

var callees = map[string]Fate{"work": Returns, "exit": Ends, "assert": FailsCheck}

func (s *sketch) Read(address uint64, size int) ([]byte, error) {
	return s.entries[address-table:][:min(size, len(s.entries))], nil
}

func (s *sketch) FateOf(code []x86.Instruction) (Fate, error) {
	return callees[code[len(code)-1].Text], nil
}

func draw(t *testing.T, text string) *sketch {
	t.Helper()
	s, words := &sketch{}, strings.Fields(text)
	for _, word := range words {
		name, _, _ := strings.Cut(word, ":")
		s.names = append(s.names, name)
	}
	var code []x86.Instruction
	for i, word := range words {
		_, rest, _ := strings.Cut(word, ":")
		parts := strings.Split(rest, ",")
		in := x86.Instruction{Address: origin + uint64(i), Length: 1, Mnemonic: parts[0], Text: parts[len(parts)-1]}
		in.Flow = map[string]x86.Flow{"if": x86.Branch, "goto": x86.Jump, "switch": x86.Jump, "call": x86.Call, "ret": x86.Return}[parts[0]]
		in.Operands = []x86.Operand{{Location: x86.Location{Kind: x86.Immediate}, Displacement: s.address(in.Text)}}
		if parts[0] == "switch" {
			in.Operands = []x86.Operand{{Location: x86.Location{Kind: x86.Memory, Size: 8}, Base: -1, Index: int(rsp.RAX), Scale: 8, Displacement: table}}
			for _, name := range parts[1:] {
				s.entries = binary.LittleEndian.AppendUint64(s.entries, s.address(name))
			}
		}
		code = append(code, in)
	}
	var err error
	if s.Graph, err = Build(code, s); err != nil {
		t.Fatal(err)
	}
	return s
}

// address is outside the function for a name that it does not have.
func (s *sketch) address(name string) uint64 { return uint64(origin + slices.Index(s.names, name)) }

func (s *sketch) block(name string) *Block { return s.BlockAt(s.address(name)) }

func (s *sketch) spell(edges []Edge) string {
	var words []string
	for _, edge := range edges {
		words = append(words, s.names[edge.From.Last().Address-origin]+">"+s.names[edge.To.Start()-origin])
	}
	slices.Sort(words)
	return strings.Join(words, " ")
}

func TestDeciders(t *testing.T) {
	for name, c := range map[string]struct {
		code string
		want map[string]string
	}{
		"if and else":    {"a:if,c b:goto,d c: d:ret", map[string]string{"b": "a>b", "c": "a>c", "d": ""}},
		"and":            {"a:if,d b:if,d c: d:ret", map[string]string{"b": "a>b", "c": "b>c", "d": ""}},
		"or":             {"a:if,c b:if,d c: d:ret", map[string]string{"c": "a>c b>c"}},
		"early return":   {"a:if,c b:ret c: d:ret", map[string]string{"b": "a>b", "d": "a>c"}},
		"loop":           {"a: b:if,f c:if,f d: e:goto,b f:ret", map[string]string{"b": "c>d", "c": "b>c", "d": "c>d", "f": ""}},
		"endless loop":   {"a: b:if,d c: d:goto,b", map[string]string{"c": "b>c", "d": ""}},
		"switch":         {"a:if,e b:switch,c,d,c c:goto,e d: e:ret", map[string]string{"c": "b>c", "d": "b>d", "e": ""}},
		"failed check":   {"a:if,c b:call,assert c:ret", map[string]string{"b": "a>b", "c": ""}},
		"exit":           {"a:if,c b:call,exit c:ret", map[string]string{"b": "a>b", "c": ""}},
		"returning call": {"a:if,c b:call,work c:ret", map[string]string{"b": "a>b", "c": ""}},
		"tail call":      {"a:if,c b:goto,elsewhere c:ret", map[string]string{"b": "a>b", "c": "a>c"}},
	} {
		s := draw(t, c.code)
		for block, want := range c.want {
			if got := s.spell(s.Deciders(s.block(block))); got != want {
				t.Errorf("%s: %s is decided by %q, want %q", name, block, got, want)
			}
		}
	}
}

func TestACheckGuardsButDoesNotChoose(t *testing.T) {
	s := draw(t, "a:if,c b:call,assert c:if,e d:call,exit e:ret")
	if got := s.spell(s.Guards(s.block("c"))); got != "a>c" || s.block("a").Chooses() || !s.block("c").Chooses() {
		t.Errorf("c is guarded by %q, a chooses: %v, c chooses: %v", got, s.block("a").Chooses(), s.block("c").Chooses())
	}
}

func TestPaddingIsNoWayIn(t *testing.T) {
	if s := draw(t, "a:if,c b:ret padding:nop c:ret"); !s.Dominates(s.Entry, s.block("c")) {
		t.Error("the entry does not dominate the block after the padding")
	}
}

func TestReturnSlotFollowsTheStack(t *testing.T) {
	s := draw(t, "a:push b:if,e c:push d:pop e:pop f:ret")
	for name, want := range map[string]int64{"a": 0, "b": 8, "d": 16, "e": 8, "f": 0} {
		if base, offset, known := s.ReturnSlot(s.address(name)); base != rsp.RSP || offset != want || !known {
			t.Errorf("at %s it is %d above register %d (%v), want %d", name, offset, base, known, want)
		}
	}
}

// reaches reports whether some way from a block leads to a goal without passing another block.
func reaches(from, avoided *Block, goal func(*Block) bool) bool {
	for queue, i := []*Block{from}, 0; i < len(queue); i++ {
		if queue[i] == avoided {
			continue
		} else if goal(queue[i]) {
			return true
		}
		for _, next := range queue[i].Next {
			if !slices.Contains(queue, next) {
				queue = append(queue, next)
			}
		}
	}
	return false
}

func TestRandomGraphsMatchTheDefinitions(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	leaves := func(b *Block) bool { return b.Leaves }
	for range 300 {
		code, size := "", 2+random.IntN(10)
		for i := range size { // each falls through, so all are reached and can return
			code += fmt.Sprintf("%d:if,%d ", i, random.IntN(size+1))
		}
		s := draw(t, code+fmt.Sprint(size, ":ret"))
		for _, b := range s.Blocks {
			var want []Edge
			for _, from := range s.Blocks {
				if dominates := !reaches(s.Entry, from, func(at *Block) bool { return at == b }); dominates != s.Dominates(from, b) {
					t.Fatalf("%s: whether %#x dominates %#x is %v", code, from.Start(), b.Start(), dominates)
				}
				for _, to := range from.Next {
					mayMiss := func(next *Block) bool { return reaches(next, b, leaves) }
					if !mayMiss(to) && slices.ContainsFunc(from.Next, mayMiss) {
						want = append(want, Edge{from, to})
					}
				}
			}
			if got := s.spell(s.Deciders(b)); got != s.spell(want) {
				t.Fatalf("%s: %#x is decided by %q, want %q", code, b.Start(), got, s.spell(want))
			}
		}
	}
}

func TestFirsts(t *testing.T) {
	for name, c := range map[string]struct{ code, among, want string }{
		"the end is laid out first": {"a:goto,c b:ret c: d:goto,b", "b c d", "c"},
		"in a loop":                 {"a:goto,d b:if,d c:ret d:goto,b", "b d", "d"},
		"two ways in":               {"a:if,c b:goto,d c: d:ret", "b c d", "b c"},
		"one way skips the start":   {"a:if,c b: c:ret", "b c", "b"},
		"with a handler":            {"a: b:ret c:ret", "b c", "b"},
		"in a handler":              {"a:ret b: c:ret", "b c", "b"},
	} {
		s := draw(t, c.code)
		var among []uint64
		for word := range strings.FieldsSeq(c.among) {
			among = append(among, s.address(word))
		}
		var got []string
		for _, address := range s.Firsts(among) {
			got = append(got, s.names[address-origin])
		}
		if slices.Sort(got); strings.Join(got, " ") != c.want {
			t.Errorf("%s: got %v, want %s", name, got, c.want)
		}
	}
}
