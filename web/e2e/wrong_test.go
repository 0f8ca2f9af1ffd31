package e2e

import (
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/rrscope/rrscope/web/webtest"
)

func origins(t *testing.T, name string, flags ...string) recording {
	t.Helper()
	return record(t, shared.Client, shared.Config.Workspace, filepath.Join("testdata", "origins", name), nil, flags...)
}

// printed follows some output back, and returns the session that this opens.
func (r recording) printed(t *testing.T, text string, extra ...args) (session, webtest.Reply) {
	t.Helper()
	reply := r.client.Call(t, "output_origin", merged(args{"trace": r.trace, "text": text}, extra))
	return r.adopt(t, reply), reply
}

// computedBy checks the first hop that made a new number.
func (s session) computedBy(reply webtest.Reply, text, value string) {
	s.t.Helper()
	for _, hop := range reply.List("hops") {
		if hop.Bool("computed") {
			expect(s.t, hop, "line", s.line(s.t, text), "value", value)
			return
		}
	}
	s.t.Fatalf("nothing computed it in %.3000s", reply)
}

func (s session) suspects(reply webtest.Reply, kind, text string, words ...string) {
	s.t.Helper()
	expect(s.t, reply, "suspects.0.kind", kind, "suspects.0.line", s.line(s.t, text))
	contains(s.t, reply.Str("summary"), append(words, "Suspect "+reply.Str("suspects.0.function"))...)
}

func TestWrongResults(t *testing.T) {
	t.Parallel()
	r := origins(t, "wrong.c", "-w")
	t.Run("from the text to the line", func(t *testing.T) {
		s, reply := r.printed(t, " n=8\r\n")
		s.computedBy(reply, "x + 2", "8")
		s.cites(reply, "x + 2")
		expect(t, reply, "expression", "n", "part", "8", "occurrences", 1, "hops.0.action", "printed n", "hops.0.via", "printf", "scene.function", "main")
		equal(t, s.print("i"), "6")
		contains(t, s.call("report").Str("markdown"), "Where the output `n=8` came from", "computed from x, which was 6")
	})
	t.Run("choices", func(t *testing.T) {
		s, reply := r.printed(t, "N=", args{"occurrence": -1})
		expect(t, reply, "occurrences", 3, "match.text", "n=9", "others.0.text", "n=7")
		contains(t, reply.Str("summary"), "3 times", "fixed text")
		equal(t, s.print("n"), "9")
		_, reply = r.printed(t, "raised -2147483640 left 4294967294 debt -2", args{"part": "4294967294"})
		expect(t, reply, "expression", "left")
		_, reply = r.printed(t, "in größe") // across colours
		expect(t, reply, "hops.-1.line", r.line(t, "char label[]"))
		for message, request := range map[string]args{
			"never wrote": {"text": "n=6"}, "empty": {"text": " \n"}, "longer than": {"text": strings.Repeat("n", 3000)},
			"has that text once": {"text": "n=7", "occurrence": 2}, "is not part of": {"text": "n=7", "part": "8"},
		} {
			contains(t, shared.CallErr(t, "output_origin", merged(args{"trace": r.trace}, []args{request})), message)
		}
	})
	t.Run("decisions", func(t *testing.T) {
		s, reply := r.printed(t, "expected free shipping")
		expect(t, reply, "end.decisions.0.operands.0.value", "15", "end.decisions.1.line", r.line(t, "o->discount > 0"),
			"end.decisions.2.skipped.line", r.line(t, "o->discount = 10"), "end.decisions.2.operands.0.result_of", "domestic")
		s.cites(s.follow(reply.Get("next")), "strcmp(c")
	})
	t.Run("operands", func(t *testing.T) {
		s, reply := r.printed(t, "word 259, of 2")
		expect(t, reply, "part", "259", "end.reason", "computed", "end.operands.0.expression", "low", "end.operands.0.value", "3",
			"end.operands.1.value", "256", "end.operands.1.writer.line", r.line(t, "long high ="))
		s.computedBy(s.follow(reply.Get("next")), "long low =", "3")
		s, reply = r.printed(t, "rate 33")
		expect(t, reply, "end.indexes.0.expression", "band")
		s.computedBy(s.follow(reply.Get("next")), "int band =", "2")
		s, reply = r.printed(t, "sum 66")
		contains(t, afters(s.follow(reply.Get("next"))), "11 33 66")
	})
	t.Run("suspects", func(t *testing.T) {
		s, reply := r.printed(t, "size 4464")
		s.suspects(reply, "narrowed", "short size =", "70000", "16 bits")
		s.computedBy(reply, "int bytes =", "70000")
		s, reply = r.printed(t, "raised -2147483640")
		s.suspects(reply, "overflow", "cents + 10", "signed")
		s.suspects(s.call("value_origin", args{"expression": "left"}), "overflow", "stock - 3", "unsigned")
		equal(t, s.call("value_origin", args{"expression": "debt"}).Has("suspects"), false)
		s, reply = r.printed(t, "late 32")
		s.suspects(reply, "freed", "// too early")
		s.suspects(s.call("value_origin", args{"expression": "number"}), "returned-frame", "root = p", "root points into the returned frame of reset", "first")
		s, _ = r.printed(t, "price")
		reply = s.call("value_origin", args{"expression": "price"})
		s.suspects(reply, "uninitialized", `"price %d`)
		expect(t, reply, "end.decisions.0.line", r.line(t, "argc > 5"))
		s, reply = r.printed(t, "visits 1")
		s.suspects(reply, "lost-update", "visits = old + 1")
		expect(t, reply, "hops.1.overwrote.thread_id", 2, "hops.1.overwrote.line", r.line(t, "visits += 10"))
	})
	t.Run("long chains", func(t *testing.T) {
		_, reply := r.printed(t, "ratio 0.625")
		expect(t, reply, "hops.2.times", 5000, "hops.3.line", r.line(t, "int count = 0"))
		s, reply := r.printed(t, "far 34")
		equal(t, len(reply.List("hops")), 2)
		expect(t, reply, "end.reason", "constant")
		contains(t, reply.Str("hops.0.through"), "relay at "+r.at(t, "return result"))
		_, reply = r.printed(t, "far 34", args{"depth": 5})
		expect(t, reply, "end.reason", "depth", "hops.4.value", "34")
		expect(t, s.follow(reply.Get("next")), "hops.-1.line", r.line(t, "relay(34"))
	})
	t.Run("an interrupt leaves the chain so far", func(t *testing.T) {
		s, _ := r.printed(t, "farthest", args{"depth": 1})
		var once sync.Once
		reply, err := shared.Once(t.Context(), "value_origin", args{"session_id": s.id, "expression": "farthest", "depth": 2000}, func(message string) {
			if strings.Contains(message, "relay") {
				once.Do(func() { go shared.Try(t.Context(), "interrupt", args{"session_id": s.id}) }) //nolint:errcheck // the reply shows it
			}
		})
		equal(t, err, nil)
		expect(t, reply, "end.reason", "interrupted", "hops.0.line", r.line(t, "int farthest ="))
	})
	t.Run("output and diagnose lead there", func(t *testing.T) {
		line := shared.Call(t, "output", args{"trace": r.trace, "pattern": "n=9"}).Get("lines.0")
		s, diagnosis := r.diagnose(t)
		expect(t, s.call("goto", args{"moment": line.Str("printed.moment")}), "user_frame.line", r.line(t, `"n=%d`))
		expect(t, line, "printed.line", r.line(t, `"n=%d`))
		expect(t, s.follow(diagnosis.Get("next")), "part", "0.625")
	})
}

func TestFormattingIsSeenThrough(t *testing.T) {
	t.Parallel()
	for _, build := range []string{"streams.cc", "streams.cc -O2", "format.rs", "format.go"} {
		t.Run(build, func(t *testing.T) {
			t.Parallel()
			words := strings.Fields(build)
			r := origins(t, words[0], words[1:]...)
			for _, text := range []string{"n= 1236", "text: 1236"} {
				s, reply := r.printed(t, text)
				s.computedBy(reply, "x + 2", "1236")
			}
			s, reply := r.printed(t, "0.25")
			s.computedBy(reply, "x / 4", "0.25")
			switch build {
			case "format.rs": // these digits are chosen by branches
				s, reply = r.printed(t, "total 246.00")
				expect(t, reply, "expression", "whole", "value", "246.00", "hops.0.action", "printed whole")
				s.computedBy(reply, "x / 4", "246")
			case "format.go": // one operand is part of a slice's header, and has no name
				s, reply = r.printed(t, "product 7")
				equal(t, len(reply.List("end.operands")), 2)
				for _, operand := range reply.List("end.operands") {
					expect(t, s.call("value_origin", args{"expression": operand.Str("expression"), "moment": operand.Str("moment")}), "value", operand.Str("value"))
				}
			}
		})
	}
}

func TestOriginAcrossProcesses(t *testing.T) {
	t.Parallel()
	s := origins(t, "crossings.c").open(t)
	s.runTo("// done")
	for expression, want := range map[string][2]string{
		"shared[0]": {"// in the child", "-42"}, "shared[1]": {"// in the parent", "2"}, "borrowed": {"// after vfork", "-43"},
		"mapped[2]": {"// the patch", "-44"}, "grown[20000]": {"// before it moved", "-1"},
	} {
		expect(t, s.origin(expression, "constant", want[0]), "hops.-1.value", want[1])
	}
	s.origin("*discarded", "initial", "madvise(")
	if buffered() {
		return // the trace has no events for those reads and writes
	}
	s.origin("stored", "constant", "// the wanted file")
	fee := s.origin("balance", "computed", "// the fee")
	expect(t, fee, "end.operands.0.expression", "fee", "end.operands.1.previous", true)
	s.computedBy(s.follow(fee.Get("next")), "argc + 4", "5")
}

func TestOriginOfBadPointersInOptimisedCode(t *testing.T) {
	t.Parallel()
	s, diagnosis := origins(t, "dead_frame.c", "-O2").diagnose(t)
	s.suspects(s.follow(diagnosis.Get("next")), "returned-frame", "root = p", "returned frame of reset")
	s, diagnosis = origins(t, "in_register.c", "-O2").diagnose(t)
	expect(t, s.follow(diagnosis.Get("next")), "hops.-1.function", "make")
	s, diagnosis = origins(t, "wipe.c").diagnose(t)
	expect(t, s.follow(diagnosis.Get("next")), "hops.0.via", "memset")
}

func TestAValueIsFollowedThroughConversionsOfAnySize(t *testing.T) {
	t.Parallel()
	for _, level := range []string{"-O0", "-O2"} {
		r := origins(t, "converted.c", level)
		for text, made := range map[string]string{"whole 7": "7.25", "short 13": "13.5", "single 2.5": "2.5"} {
			_, reply := r.printed(t, text)
			expect(t, reply, "hops.-1.line", r.line(t, "= "+made), "hops.-1.value", made, "end.reason", "constant")
		}
		s, reply := r.printed(t, "low 52")
		if reply.Has("suspects") {
			t.Errorf("every byte was kept: %s", reply)
		}
		inLibrary := args{"moment": reply.Str("hops.1.moment")}
		expect(t, reply, "hops.1.line", r.line(t, "memcpy(sent"))
		expect(t, s.call("why", inLibrary), "line", r.line(t, "memcpy(sent"))
		expect(t, s.call("call_trace", inLibrary), "function", "main")
		expect(t, s.call("call_tree", inLibrary), "function", "main")
	}
}

func TestNumbersThatAreReadByTheirBits(t *testing.T) {
	t.Parallel()
	r := origins(t, "bits.cc")
	_, reply := r.printed(t, "rounded 247")
	expect(t, reply, "hops.1.line", r.line(t, "return w * 13"), "hops.1.value", "247")
	_, reply = r.printed(t, "hex 5a1b")
	expect(t, reply, "part", "5a1b", "hops.-1.line", r.line(t, "w = 19"))
	_, reply = r.printed(t, "after 19d")
	expect(t, reply, "part", "19", "hops.-1.line", r.line(t, "w = 19"))
	_, reply = r.printed(t, "long 2.375")
	expect(t, reply, "end.reason", "computed", "hops.-1.line", r.line(t, "w / 8.0L"))
	contains(t, reply.Str("caveat"), "long double")
}

func TestALambdaIsNoPartOfTheFunctionThatDeclaresIt(t *testing.T) {
	t.Parallel()
	for _, level := range []string{"-O0", "-O2"} {
		r := origins(t, "bits.cc", level)
		s, _ := r.printed(t, "tripled 57")
		hits := s.call("calls", args{"location": s.at(t, "return 3 * n")})
		expect(t, hits, "total", 1)
		if hits.Bool("hits.0.inlined") {
			t.Errorf("it is a real call: %s", hits)
		}
		trace := s.call("call_trace", args{"moment": hits.Str("hits.0.moment")})
		expect(t, trace, "return_value", "57", "steps.0.line", r.line(t, "return 3 * n"))
		contains(t, trace.Str("function"), "operator()")
	}
}

func TestTheHistoryOfAContainerThatWasGarbageAtFirst(t *testing.T) {
	t.Parallel()
	r := origins(t, "owners.cc")
	s := r.open(t)
	s.runTo("// filled")
	history := s.call("value_history", args{"expression": "owners"})
	contains(t, history.Str("writes.0.before"), "bytes ")
	contains(t, history.Str("writes.-1.after"), "length 1")
}

func TestARunThatWentRightRanksTheSuspects(t *testing.T) {
	t.Parallel()
	r := origins(t, "grade.c")
	program := strings.TrimSuffix(r.source, ".c")
	r.trace = shared.Call(t, "record", args{"command": []string{program, "at", "the", "limit"}, "cwd": filepath.Dir(program)}).Str("trace")
	s, reply := r.printed(t, "points 32")
	expect(t, reply, "suspects.0.kind", "differs", "suspects.0.line", s.line(t, "// should be >"), "alternatives.0.tool", "compare")
	s.cites(reply, "// should be >")
	contains(t, shared.CallErr(t, "output_origin", args{"trace": r.trace, "text": "points 32", "passing": "no such trace"}), "no such trace")
}
