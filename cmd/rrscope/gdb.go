package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/rrscope/rrscope/cmd/internal/usergdb"
	"github.com/rrscope/rrscope/internal/handover"
)

// gdbOptions are what `gdb` can be told.
type gdbOptions struct {
	service remote
	where   spotOptions
	program string
}

func gdbCommand() *cobra.Command {
	var o gdbOptions
	cmd := &cobra.Command{
		Use: "gdb SESSION [flags] [-- GDB_ARGUMENT...]", Short: "Open your own gdb where a session is",
		Long: "Open your own gdb where a session is, on a replay of its own, with the recording's symbols and sources.\n" +
			"SESSION is its id, or the link to its page or to one of its moments. The session does not move.",
		Example: "  rrscope gdb SESSION --moment MOMENT\n  rrscope gdb SESSION --gdb rust-gdb -- -tui",
		Args: func(cmd *cobra.Command, args []string) error {
			if dash := cmd.ArgsLenAtDash(); dash != 1 && (dash >= 0 || len(args) != 1) {
				return errors.New("name one session, by its id or its link, and put gdb's own arguments after --")
			}
			return nil
		},
		RunE: o.run,
	}
	o.service.addFlags(cmd)
	o.where.addFlags(cmd)
	cmd.Flags().StringVar(&o.program, "gdb", "gdb", "the gdb to run")
	return cmd
}

func (o *gdbOptions) run(cmd *cobra.Command, args []string) error {
	o.where.complete(cmd, args[0])
	spot, err := o.where.spot()
	if err != nil {
		return err
	}
	program, err := o.findGDB()
	if err != nil {
		return err
	}
	folder, err := usergdb.NewFolder()
	if err != nil {
		return err
	}
	defer func() { _ = folder.Remove() }() // it is among the system's temporary files
	relay, err := usergdb.Dial(cmd.Context(), &o.service, o.service.url+spot.Path(handover.RouteGDB), folder)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return failed.Err
	} else if err != nil {
		return err
	}
	defer relay.Close()
	prepared, err := o.prepare(cmd, relay, folder)
	if cmd.Context().Err() != nil {
		return exitStatus(statusInterrupted)
	} else if err != nil {
		return err
	}
	return runGDB(cmd, exec.Command(program, slices.Concat(prepared, args[1:])...), relay)
}

func (o *gdbOptions) findGDB() (program string, err error) {
	if program = o.program; strings.Contains(program, "/") {
		program, err = absolutePath(program)
	}
	if err == nil {
		program, err = exec.LookPath(program)
	}
	if err != nil {
		return "", fmt.Errorf("%w: install gdb, name yours with --gdb, or use `rrscope dap`, which needs none", err)
	}
	return program, nil
}

// prepare waits for the replay, fetches its files, and returns gdb's arguments.
func (o *gdbOptions) prepare(cmd *cobra.Command, relay *usergdb.Relay, folder usergdb.Folder) ([]string, error) {
	cmd.PrintErrln("Replaying to the moment")
	start, err := relay.Ready(cmd.Context())
	if err != nil {
		return nil, err
	}
	cmd.PrintErrln("Fetching the symbols and sources of", printable(start.Program))
	warnings, err := o.fetch(cmd.Context(), handover.Spot{SessionID: start.SessionID, Moment: start.Moment}, folder)
	if err != nil {
		return nil, fmt.Errorf("cannot fetch them: %w", err)
	}
	out := terminal{cmd.ErrOrStderr()}
	out.paragraph("%s", start.Failure)
	out.paragraph("%s", warnings)
	out.paragraph("Go back with reverse-continue, reverse-next, reverse-step and reverse-finish. `moment` prints where you are, with its link.")
	cmd.PrintErrln()
	return folder.Arguments(start)
}

func (o *gdbOptions) fetch(ctx context.Context, spot handover.Spot, folder usergdb.Folder) (warnings string, err error) {
	archive, err := o.service.ask(ctx, http.MethodGet, spot.Path(handover.RouteFiles))
	if err != nil {
		return "", err
	}
	defer archive.Close()
	return folder.Fill(archive)
}

// runGDB gives gdb the terminal, and ends as it does. If the replay goes first, gdb stays for the person to read.
func runGDB(cmd *cobra.Command, gdb *exec.Cmd, relay *usergdb.Relay) error {
	gdb.Stdin, gdb.Stdout, gdb.Stderr = cmd.InOrStdin(), cmd.OutOrStdout(), cmd.ErrOrStderr()
	gdb.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, variableOf("token")+"=") })
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, os.Interrupt, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGHUP)
	if err := gdb.Start(); err != nil {
		return err
	}
	exited := make(chan error, 1)
	go func() { exited <- gdb.Wait() }()
	for ended, status := relay.Ended(), 0; ; {
		select {
		case received := <-signals:
			if received == syscall.SIGTERM || received == syscall.SIGHUP { // the terminal sends gdb the others too
				_ = gdb.Process.Signal(received) // it may have just ended
			}
		case <-ended:
			if ended = nil; relay.Why() != nil {
				status = statusFailed
				cmd.PrintErrln("\nrrscope:", printable(relay.Why().Error()))
			}
			relay.Close()
		case err := <-exited:
			if code := gdb.ProcessState.ExitCode(); code >= 0 {
				return exitStatus(cmp.Or(code, status))
			}
			return fmt.Errorf("gdb ended: %w", err)
		}
	}
}
