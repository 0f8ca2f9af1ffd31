package session

import (
	"context"
	"fmt"
	"regexp"
	"strconv"

	"github.com/rrscope/rrscope/app/fault"
)

// The commands that rr adds to gdb or redefines, and those that would end the replay.
var rrCommands = regexp.MustCompile(
	`^(checkpoint|i(?:nfo)? checkpoints?|d(?:elete)? checkpoint|restart|r|run|start|starti|seek-ticks|q|quit|exit|k|kill|detach|disconnect)(?:\s+(\d{1,18}))?$`)

// rrCommand runs one of rr's own gdb commands on the stored session, so that
// its checkpoints are the session's and last as long.
func (l *live) rrCommand(ctx context.Context, command string, result *RawResult) (handled bool, err error) {
	parts := rrCommands.FindStringSubmatch(command)
	if parts == nil {
		return false, nil
	}
	number, _ := strconv.ParseInt(parts[2], 10, 64)
	var output string
	switch parts[1] {
	case "q", "quit", "exit", "k", "kill", "detach", "disconnect":
		err = fault.New(fault.Invalid, "%s would end the replay.", parts[1]).Then("Call session_close for that.")
	case "restart", "r", "run", "start", "starti", "seek-ticks":
		if err = l.restart(ctx, parts[1], number); err == nil {
			output = fmt.Sprintf("%s\nIn %s.\n", l.Stop.Description, l.Stop.Location.Place)
		}
	default:
		output, err = l.checkpointCommand(ctx, parts[1], int(number))
	}
	result.Output += output
	return true, err
}

func (l *live) restart(ctx context.Context, verb string, number int64) error {
	switch verb {
	case "restart":
		_, err := l.restoreCheckpoint(ctx, int(number))
		return err
	case "seek-ticks":
		if err := l.r.Drive(ctx, func() error { return l.r.SeekTick(number) }); err != nil {
			return err
		}
		if err := l.arrive(ctx, func() error { return nil }, nil); err != nil {
			return err
		}
		return l.settle(ctx, why{reason: "end-stepping-range", text: fmt.Sprintf("At tick %d.", number)})
	}
	if err := l.toEvent(ctx, number); err != nil || verb != "start" {
		return err
	}
	if _, err := l.addPoint(ctx, "tbreak main"); err != nil {
		return err
	}
	return l.gdbCommand(ctx, "continue", &RawResult{})
}

func (l *live) checkpointCommand(ctx context.Context, verb string, id int) (string, error) {
	switch verb[0] {
	case 'c':
		checkpoint, err := l.addCheckpoint(ctx, l.Session, "")
		return fmt.Sprintf("Checkpoint %d at %s\n", checkpoint.CheckpointID, checkpoint.Location.Place), err
	case 'd':
		_, err := l.deleteCheckpoint(ctx, l.Session, id)
		return fmt.Sprintf("Deleted checkpoint %d.\n", id), err
	}
	all, err := l.AllCheckpoints(ctx, l.Session)
	if len(all) == 0 {
		return "No checkpoints.\n", err
	}
	table := "ID\tWhen\tWhere\n"
	for _, checkpoint := range all {
		table += fmt.Sprintf("%d\t%d\t%s\n", checkpoint.CheckpointID, checkpoint.Event, checkpoint.Location.Place)
	}
	return table, nil
}
