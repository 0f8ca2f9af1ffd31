package oracle

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

const (
	plainFunctions = 3
	functionBudget = 60 // a function gets no more optional calls once it can leave this many facts
	recursionDepth = 4
)

var (
	integers = []scalar{"short", "int", "unsigned", "long"}
	scalars  = append([]scalar{"double"}, integers...)
)

// generator writes a program from the top down. A function calls only those above it, and itself.
// Each keeps a number s, from which it draws its values and choices when it runs.
type generator struct {
	*Program
	random *rand.Rand
	lines  []string

	current *function // nil in a handler, a thread's body and main
	cost    int       // of what has been written of the current body
	times   int       // how often the statement being written runs in one call
	raising bool      // the handler for raised signals is above
}

// Generate returns the same program for the same seed and features. It uses some of the features, so that
// one's fault does not hide another's. Any eight seeds in a row cover each language, compiler and level.
func Generate(seed uint64, allowed []Feature) *Program {
	g := &generator{Program: &Program{Seed: seed, CXX: seed&1 == 1}, random: rand.New(rand.NewPCG(seed, 0))}
	g.chooseFeatures(allowed)
	g.line(`#include "truth.h"`)
	g.declareVariables()
	g.defineFunctions()
	g.defineMain()
	g.Source = strings.Join(g.lines, "\n") + "\n"
	return g.Program
}

func (g *generator) chooseFeatures(allowed []Feature) {
	for _, feature := range All {
		wanted := g.random.IntN(3) > 0
		switch feature {
		case Optimised:
			wanted = g.Seed>>1&1 == 1
		case Clang:
			wanted = (g.Seed^g.Seed>>1^g.Seed>>2)&1 == 1
		case Exceptions:
			wanted = wanted && g.CXX
		case Longjmp:
			wanted = wanted && !g.has(Exceptions)
		}
		if wanted && slices.Contains(allowed, feature) {
			g.Features = append(g.Features, feature)
		}
	}
}

func pick[T any](g *generator, choices []T) T { return choices[g.random.IntN(len(choices))] }

// line adds a line and returns its number.
func (g *generator) line(format string, args ...any) int {
	g.lines = append(g.lines, fmt.Sprintf(format, args...))
	return len(g.lines)
}

// The variables are two scalars, and then the member of each of two boxes.
const (
	firstMember = 2
	boxes       = 2
)

func (g *generator) declareVariables() {
	kind, member := pick(g, scalars), pick(g, []scalar{"short", "int", "unsigned"})
	size := pick(g, []int{8, 24, 70, 200, 700})
	if g.has(LargeCopies) {
		size = pick(g, []int{5000, 20000})
	}
	before := 1 + g.random.IntN(size-1)
	g.line("struct box { char before[%d]; %s member; char after[%d]; } box0, box1;", before, member, size-before)
	g.line("volatile size_t box_size = sizeof box0;")
	g.line("%s cell0, cell1;", kind)
	g.variables = []variable{{"cell0", kind}, {"cell1", kind}, {"box0.member", member}, {"box1.member", member}}
}

func (g *generator) defineFunctions() {
	if g.has(LibraryCalls) {
		g.functions = append(g.functions, &function{name: "strspn", library: true})
	}
	if g.has(Inlining) {
		g.define(&function{name: "inlined", inlined: true}, g.body)
	}
	if g.has(LoopFirst) {
		g.define(&function{name: "drain", loopFirst: true, parameters: []scalar{"int"}}, g.loopFirstBody)
	}
	for i := range plainFunctions {
		g.define(&function{name: fmt.Sprint("plain", i)}, g.body)
		if i == 0 {
			g.defineHandlers()
		}
		if i == 1 && g.has(TailCalls) {
			callee := g.functions[len(g.functions)-1]
			g.define(&function{name: "forward", parameters: callee.parameters, result: callee.result}, func() { g.tailBody(callee) })
		}
	}
	if g.has(Recursion) {
		g.define(&function{name: "descend", recursive: true, parameters: []scalar{"int", pick(g, scalars)}}, g.body)
	}
}

func (g *generator) define(f *function, body func()) {
	if f.parameters == nil {
		for range pick(g, []int{1, 2, 3, 9}) { // with nine, some are usually on the stack
			f.parameters = append(f.parameters, pick(g, scalars))
		}
	}
	if f.result == "" {
		f.result = pick(g, scalars)
	}
	attribute := "NOINLINE"
	if f.inlined {
		attribute = "INLINE"
	}
	f.number, g.current, g.cost, g.times = len(g.functions), f, 0, 1
	g.line("%s %s %s(%s) {", attribute, f.result, f.name, joined(f, func(i int) string { return fmt.Sprintf("%s a%d", f.parameters[i], i) }))
	body()
	g.line("}")
	f.cost, g.current = g.cost+2, nil
	if f.recursive {
		f.cost *= recursionDepth
	}
	g.functions = append(g.functions, f)
}

// joined lists something for each parameter.
func joined(f *function, item func(i int) string) string {
	items := make([]string, len(f.parameters))
	for i := range items {
		items[i] = item(i)
	}
	return strings.Join(items, ", ")
}

func (g *generator) body() {
	g.line("  unsigned long s = %d;", g.random.Uint32())
	for i := range g.current.parameters {
		g.line("  s = mix(s + (long)a%d);", i)
	}
	g.statements(1 + g.random.IntN(3))
	if g.current.recursive {
		g.line("  if (a0 > 0)")
		g.call(g.current, g.random.IntN(2) == 0)
	}
	g.escape()
	g.statements(g.random.IntN(2))
	g.line("  return %s;", drawn(g.current.result))
}

// loopFirstBody jumps back to the function's first statement.
func (g *generator) loopFirstBody() {
	g.line("  while (a0 %% 4 != 0) {")
	g.line("    BARRIER();")
	g.line("    a0++;")
	g.line("  }")
	g.line("  return (%s)(a0 & 1023);", g.current.result)
}

func (g *generator) tailBody(callee *function) {
	g.cost += callee.cost
	g.line("  last_call = fact('t', %d, %d., (double)last_call, %s);", len(callee.parameters)+2, callee.number,
		joined(callee, func(i int) string { return fmt.Sprintf("(double)a%d", i) }))
	g.line("  return %s(%s);", callee.name, joined(callee, func(i int) string { return fmt.Sprint("a", i) }))
}

func (g *generator) defineHandlers() {
	callee := g.functions[len(g.functions)-1]
	if g.has(Signals) || g.has(Timers) {
		g.line("void on_signal(int number) {")
		g.line("  unsigned long s = number + fact_count;")
		g.line("  int outer = catching;")
		g.line("  catching = 0;") // nothing may jump out of a handler
		g.write()
		g.call(callee, false)
		g.line("  catching = outer;")
		g.line("  if (number == SIGALRM) rung = 1;")
		g.line("}")
	}
	g.raising = g.has(Signals)
}

func (g *generator) defineMain() {
	if g.has(Threads) {
		g.line("void *worker(void *number) {")
		g.line("  unsigned long s = this_thread = (int)(long)number;")
		g.callEach()
		g.line("  return (void *)s;")
		g.line("}")
	}
	g.line("int main(int argc, char **argv) {")
	g.line("  unsigned long s = argc;")
	g.line("  if (pipe(pipe_ends)) abort();")
	if g.has(Signals) || g.has(Timers) {
		g.line("  handle(SIGUSR1, on_signal), handle(SIGALRM, on_signal);")
	}
	g.awaitTimer()
	if g.has(Threads) {
		g.line("  pthread_t threads[2];")
		g.line("  for (long i = 0; i < 2; i++) pthread_create(&threads[i], NULL, worker, (void *)(i + 2));")
	}
	g.callEach()
	if g.has(Threads) {
		g.line("  for (int i = 0; i < 2; i++) pthread_join(threads[i], NULL);")
	}
	g.awaitTimer()
	g.cost = 0
	g.statements(4)
	g.line("  return done(argv[1]);")
	g.line("}")
}

// callEach makes sure that every function and every kind of statement runs.
func (g *generator) callEach() {
	for _, f := range g.callable() {
		g.repeat(2, func() { g.call(f, true) })
	}
	for _, statement := range g.kinds() {
		g.cost = 0
		statement()
	}
}

// awaitTimer is only for where one thread runs and holds no lock.
func (g *generator) awaitTimer() {
	if g.has(Timers) {
		g.line("  ring_soon();")
		g.line("  for (unsigned long spin = s; !rung;) spin = mix(spin);")
	}
}
