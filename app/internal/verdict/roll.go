package verdict

import "strconv"

// roll lists the failed tests of one process. Each name comes once, however often its test ran.
type roll struct {
	seen   bool // the framework's own lines have appeared
	tests  []*Test
	byName map[string]*Test
	places map[place]int
}

type place struct {
	file string
	line int
}

func (r *roll) recognised() bool { return r.seen }

// add lists a test, unless its name is there or the roll is full.
func (r *roll) add(test *Test) {
	if r.byName == nil {
		r.byName = map[string]*Test{}
	}
	if r.seen = true; r.byName[test.Name] == nil && len(r.tests) < maxTests {
		r.tests, r.byName[test.Name] = append(r.tests, test), test
	}
}

// count notes a failure at a line, and returns how many came there before it.
func (r *roll) count(remark Remark) int {
	if r.places == nil {
		r.places = map[place]int{}
	}
	at := place{remark.File, remark.Line}
	earlier := r.places[at]
	if len(r.tests) < maxTests {
		r.places[at]++
	}
	return earlier
}

// remarkAt takes a line number that a pattern has matched, or an empty one.
func remarkAt(file, line string) Remark {
	number, _ := strconv.Atoi(line)
	return Remark{File: file, Line: number}
}
