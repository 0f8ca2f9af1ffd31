package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rrscope/rrscope/app/query"
	"github.com/rrscope/rrscope/app/view"
)

// The exit statuses of the commands that give a verdict, as timeout(1) and shells have them.
const (
	statusFailed      = 1
	statusTimedOut    = 124
	statusTrouble     = 125 // rrscope's own, which a script must not take for the program's
	statusSignal      = 128
	statusInterrupted = 130
)

const givesVerdict = "verdict" // a command's annotation

// exitStatus ends the process with no message.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprint("exit status ", int(s)) }

// verdictCommand completes a command that asks a running service, and whose exit status says whether a program failed.
func verdictCommand(cmd *cobra.Command, run func(*cobra.Command, *client, []string) (status int, err error)) *cobra.Command {
	var service remote
	service.addFlags(cmd)
	cmd.Annotations = map[string]string{givesVerdict: "yes"}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c, err := service.connect(cmd.Context(), cmd.ErrOrStderr())
		if err != nil {
			return err
		}
		defer c.session.Close()
		status, err := run(cmd, c, args)
		if cmd.Context().Err() != nil {
			return exitStatus(statusInterrupted)
		} else if err != nil {
			return err
		}
		return exitStatus(status)
	}
	return cmd
}

func diagnoseCommand() *cobra.Command {
	var request query.DiagnoseRequest
	cmd := verdictCommand(&cobra.Command{
		Use: "diagnose [TRACE]", Short: "Explain the failure in a trace of a running service", Args: cobra.MaximumNArgs(1),
		Long: "Explain the failure in a trace of a running service, by default the latest.\n\n" +
			"The exit status is 0 if nothing failed, 1 if something did, and 125 if rrscope could not tell.",
	}, func(cmd *cobra.Command, c *client, args []string) (int, error) {
		request.Trace = strings.Join(args, "")
		failed, err := explain(cmd.Context(), c, terminal{cmd.OutOrStdout()}, request, true)
		if failed {
			return statusFailed, err
		}
		return 0, err
	})
	cmd.Flags().StringVar(&request.Test, "test", "", "the failed test to explain; by default a crash, or else the first")
	return cmd
}

// explain prints a trace's failure, the chain that leads to its cause, and the link to both.
func explain(ctx context.Context, c *client, out terminal, request query.DiagnoseRequest, withOutput bool) (failed bool, err error) {
	c.announce(strings.TrimSpace("Diagnosing " + request.Trace))
	d, err := call[struct {
		query.Diagnosis
		Next suggestion `json:"next"`
	}](ctx, c, "diagnose", request)
	if err != nil {
		return false, err
	}
	out.diagnosis(d.Diagnosis, withOutput)
	if d.Failed {
		if err := followChain(ctx, c, out, d.Next); err != nil {
			out.paragraph("The chain stops here: %v", err)
		}
	}
	out.paragraph("Session: %s", c.dashboard+view.SessionPath(d.SessionID))
	return d.Failed, nil
}
