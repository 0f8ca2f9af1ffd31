package oracle

import (
	"fmt"
	"slices"
)

// drawn returns an expression for the next value of a type.
func drawn(kind scalar) string {
	switch kind {
	case "double":
		return "(double)((long)((s = mix(s)) % 20001) - 10000) / 4"
	case "long":
		return "(long)((s = mix(s)) % 2000000000001) - 1000000000000"
	case "unsigned":
		return "(unsigned)(s = mix(s))"
	}
	return fmt.Sprintf("(%s)((long)((s = mix(s)) %% 20001) - 10000)", kind)
}

// kinds lists the statements that may stand here.
func (g *generator) kinds() []func() {
	kinds := []func(){g.write, g.writeConstant, g.writeSame, g.copyVariable, g.callAny}
	add := func(wanted bool, more ...func()) {
		if wanted {
			kinds = append(kinds, more...)
		}
	}
	add(g.has(Copies) || g.has(LargeCopies), g.fillBox, g.copyBox)
	add(g.has(KernelWrites), g.readFromKernel)
	add(g.has(LibraryCalls), g.callLibrary)
	add(g.has(Threads), func() { g.line("  sched_yield();") })
	add(g.raising, g.raise)
	return kinds
}

func (g *generator) statements(count int) {
	for range count {
		statement := pick(g, g.kinds())
		switch g.random.IntN(4) {
		case 0:
			g.repeat(2+g.random.IntN(2), statement)
		case 1:
			g.line("  if ((s = mix(s)) & 1) {")
			statement()
			g.line("  }")
		default:
			statement()
		}
	}
}

func (g *generator) repeat(times int, statement func()) {
	g.line("  for (volatile int turn = 0; turn < %d; turn = turn + 1) {", times) // an unrolled loop has no record of its inlined calls
	g.times *= times
	statement()
	g.times /= times
	g.line("  }")
}

const noSource = -1

// store adds a statement that writes a variable, once, with the value of another variable or of noSource.
func (g *generator) store(target, source int, format string, args ...any) {
	g.cost += g.times
	g.line("  begin_write();")
	line := g.line("  "+format, args...)
	g.line("  BARRIER();")
	g.line("  fact('w', 4, %d., %d., %d., (double)%s);", target, source, line, g.variables[target].name)
	g.line("  end_write();")
}

func (g *generator) anyVariable() (int, variable) {
	number := g.random.IntN(len(g.variables))
	return number, g.variables[number]
}

func (g *generator) write() {
	number, v := g.anyVariable()
	g.store(number, noSource, "%s = %s;", v.name, drawn(v.kind))
}

func (g *generator) writeConstant() {
	number, v := g.anyVariable()
	g.store(number, noSource, "%s = %d;", v.name, g.random.IntN(2))
}

func (g *generator) writeSame() {
	number, v := g.anyVariable()
	g.store(number, number, "*(volatile %[1]s *)&%[2]s = *(volatile %[1]s *)&%[2]s;", v.kind, v.name)
}

func (g *generator) copyVariable() {
	number, v := g.anyVariable()
	g.store(number, number^1, "%s = %s;", v.name, g.variables[number^1].name)
}

func (g *generator) fillBox() {
	box := g.random.IntN(boxes)
	g.store(firstMember+box, noSource, "memset(&box%d, %d, box_size);", box, g.random.IntN(3))
}

func (g *generator) copyBox() {
	box := g.random.IntN(boxes)
	g.store(firstMember+box, firstMember+(box^1), "%s(&box%d, &box%d, box_size);", pick(g, []string{"memcpy", "memmove"}), box, box^1)
}

// readFromKernel has the kernel write a new value, or the one that is there.
func (g *generator) readFromKernel() {
	number, v := g.anyVariable()
	g.line("  {")
	g.line("  %s sent = %s;", v.kind, pick(g, []string{drawn(v.kind), v.name}))
	g.line("  if (write(pipe_ends[1], &sent, sizeof sent) < 0) abort();")
	g.line("  }")
	g.store(number, noSource, "if (read(pipe_ends[0], &%[1]s, sizeof %[1]s) < 0) abort();", v.name)
}

func (g *generator) raise() {
	g.cost += g.times * functionBudget / 4
	g.line("  raise(SIGUSR1);")
}

func (g *generator) callLibrary() {
	g.cost += g.times
	g.line("  fact('c', 1, 0.);")
	g.line(`  s += spanned = strspn(letters, "ab");`)
}

func (g *generator) callable() []*function {
	return slices.DeleteFunc(slices.Clone(g.functions), func(f *function) bool { return f.library })
}

func (g *generator) callAny() {
	affordable := slices.DeleteFunc(g.callable(), func(f *function) bool { return g.cost+g.times*f.cost > functionBudget })
	if len(affordable) == 0 {
		g.write()
		return
	}
	g.call(pick(g, affordable), g.random.IntN(2) == 0)
}

// call adds a block that calls a function. The caller writes the facts, which leaves the callee free to begin and end in any way.
func (g *generator) call(f *function, catches bool) {
	g.cost += g.times * f.cost
	g.line("  {")
	for i, kind := range f.parameters {
		value := drawn(kind)
		if i == 0 && f == g.current {
			value = "a0 - 1"
		} else if i == 0 && f.recursive {
			value = fmt.Sprint(recursionDepth - 1)
		}
		// clang 14 gives a wrong place for a spilled value that it has narrowed, so it must not see how this one was made.
		g.line("  volatile %[1]s drawn%[2]d = %[3]s;", kind, i, value)
		g.line("  %[1]s x%[2]d = drawn%[2]d;", kind, i)
	}
	plain := func() {
		g.line("  int call = last_call = fact('c', %d, %d., %s);", len(f.parameters)+1, f.number,
			joined(f, func(i int) string { return fmt.Sprintf("(double)x%d", i) }))
		g.line("  %s result = %s(%s);", f.result, f.name, joined(f, func(i int) string { return fmt.Sprint("x", i) }))
		g.line("  fact('r', 2, (double)call, (double)result);")
		g.line("  s += (long)result;")
	}
	if catches {
		g.catch(plain)
	} else {
		plain()
	}
	g.line("  }")
}

func (g *generator) catch(statement func()) {
	switch {
	case g.has(Exceptions):
		g.line("  catching++;")
		g.line("  try {")
		statement()
		g.line("  } catch (int) {}")
		g.line("  catching--;")
	case g.has(Longjmp) && (g.current == nil || !g.current.inlined): // what calls setjmp cannot be inlined
		g.line("  jmp_buf here, *outer = landing;")
		g.line("  landing = &here, catching++;")
		g.line("  if (!setjmp(here)) {")
		statement()
		g.line("  }")
		g.line("  landing = outer, catching--;")
	default:
		statement()
	}
}

// escape leaves the function early one time in four, if a caller is ready for that.
func (g *generator) escape() {
	switch {
	case g.has(Exceptions):
		g.line("  if (catching && (s = mix(s)) %% 4 == 0) throw 1;")
	case g.has(Longjmp):
		g.line("  if (catching && (s = mix(s)) %% 4 == 0) longjmp(*landing, 1);")
	}
}
