package session

import (
	"context"
	"fmt"
)

// chosenVersion returns the location of the version of a function that the loader chose for the processor, or "" if
// it is no such function. gdb can find that only in a library with full symbols, or by seeing the choice made.
func (l *live) chosenVersion(ctx context.Context, name string) (string, error) {
	chooser, err := l.r.ChooserOf(ctx, name)
	if err != nil || chooser == 0 {
		return "", err
	}
	var entry uint64
	err = l.arrive(ctx, func() (err error) {
		if entry, err = l.r.Chosen(ctx, chooser); err != nil {
			return err
		}
		return l.r.Seek(l.At)
	}, &sight{l.Selection, l.At.Hidden})
	if err != nil || entry == 0 {
		return "", err
	}
	return fmt.Sprintf("*%#x", entry), nil
}
