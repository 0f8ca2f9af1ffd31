package races

// stamp counts a search's records from 1, and so is the order in which things really happened.
type stamp = uint64

// clock is a vector clock: for each thread's slot, the last of its doings that is known to have come before.
type clock []stamp

func (c clock) at(slot int) stamp {
	if slot < len(c) {
		return c[slot]
	}
	return 0
}

func (c *clock) reach(slots int) {
	if missing := slots - len(*c); missing > 0 {
		*c = append(*c, make(clock, missing)...)
	}
}

// learn adds what another clock knows.
func (c *clock) learn(other clock) {
	c.reach(len(other))
	for slot, known := range other {
		(*c)[slot] = max((*c)[slot], known)
	}
}
