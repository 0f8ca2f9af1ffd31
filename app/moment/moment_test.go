package moment

import (
	"math/rand/v2"
	"strings"
	"testing"
)

func TestMomentsSurviveBeingWrittenAndRetyped(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		want := Moment{
			Trace: Tag("trace"), Tid: random.IntN(1 << 22), Event: random.Int64(), Ticks: random.Int64(),
			PC: random.Uint64(), Digest: random.Uint32(), Cursor: random.Uint64(), End: random.IntN(2) == 0,
			Clock: random.Uint64N(2) * random.Uint64(), Hidden: random.IntN(3),
		}
		got, err := Parse(" " + strings.ToUpper(want.String()) + "\r\n")
		if err != nil || got != want {
			t.Fatalf("got %+v, %v; want %+v", got, err, want)
		}
	}
}

func TestStoredMomentsKeepTheirMeaning(t *testing.T) {
	want := Moment{Trace: 77, Tid: 4, Event: 300, Ticks: 123456, PC: 0x555555555149, Digest: 99}
	if got := want.String(); got != "m096g9b02r320fjd2tpndbagncc04510" {
		t.Fatalf("the format changed: %s", got)
	}
}

func TestDamagedMomentsAreRefused(t *testing.T) {
	good := AfterSyscall("trace", 4, 300, 123456, 0x7f0000001000).String()
	for _, text := range []string{"", "m", "42", good[:len(good)-3], good[:9] + "zz" + good[11:], good + "00"} {
		if _, err := Parse(text); err == nil || !strings.Contains(err.Error(), "not a moment") {
			t.Errorf("Parse(%q) = %v", text, err)
		}
	}
}
