package tests

import (
	"path/filepath"
	"strings"
	"testing"
)

func TestSkidPreemptsBetweenALoadAndItsStore(t *testing.T) {
	t.Parallel()
	program := compile(t, "lose")
	for range 100 {
		trace := filepath.Join(scratch(t), "trace")
		line := append([]string{"env", "SOFTTICKS_SKID=1"}, rr(t, "record", "-n", "--chaos", "-o", trace, program)...)
		if r := (recording{mustRun(t, line...), trace}); strings.HasPrefix(r.stdout, "lost") {
			r.replay(t)
			return
		}
	}
	t.Fatal("no recording lost an update")
}
