package replay

import (
	"context"
	"encoding/json"
	"strings"

	"github.com/rrscope/rrscope/app/internal/gdb"
	"github.com/rrscope/rrscope/mi"
)

// AfterRaw is the state that a raw command left gdb in.
type AfterRaw struct {
	Selection Selection
	Reversed  bool   // exec-direction is reverse
	Output    string // of a shell command
}

// Raw runs a command as the caller typed it, in gdb's own language or in MI.
// Afterwards gdb runs forwards again, with the stopped thread selected.
func (r *Replay) Raw(ctx context.Context, command string, byLine, reversed bool) (mi.Reply, AfterRaw, error) {
	if _, err := gdb.Run[struct{}](ctx, r.Scripts, "raw.before", map[string]bool{"reverse": reversed}); err != nil {
		return mi.Reply{}, AfterRaw{}, err
	}
	operation, args := command, []string(nil)
	if !strings.HasPrefix(command, "-") {
		encoded, _ := json.Marshal(map[string]string{"command": command}) // a string always encodes
		operation, args = "-rrscope raw.run", []string{string(encoded)}
	}
	reply, refusal := r.Move(ctx, byLine, operation, args...)
	if refusal != nil && !r.Usable() {
		return reply, AfterRaw{}, refusal
	}
	after, err := gdb.Run[AfterRaw](context.WithoutCancel(ctx), r.Scripts, "raw.after", map[string]int{"tid": r.Stop().Tid})
	if err != nil {
		return reply, after, r.failure(ctx, mi.ErrClosed) // the command took gdb's target away
	}
	reply.Output += after.Output
	return reply, after, refusal
}
