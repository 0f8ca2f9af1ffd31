// Command rrscope runs the debugging service, and the tools that go with it.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/rrscope/rrscope/web"
)

// The live heap is small and every MCP request makes garbage, so Go's default would collect every few calls.
const gcPercent = 200

func main() {
	debug.SetGCPercent(gcPercent)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	cmd, err := rootCommand().ExecuteContextC(ctx)
	if status, ok := errors.AsType[exitStatus](err); ok {
		os.Exit(int(status))
	} else if err != nil {
		fmt.Fprintln(os.Stderr, "rrscope:", printable(err.Error()))
		if cmd.Annotations[givesVerdict] != "" {
			os.Exit(statusTrouble)
		}
		os.Exit(1)
	}
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "rrscope",
		Short: "Record a program and debug it backwards, over MCP",
		Long: "Record a program and debug it backwards, over MCP.\n\n" +
			"Every flag can also be set as a variable: --max-replays is RRSCOPE_MAX_REPLAYS.",
		Version: web.Version, SilenceUsage: true, SilenceErrors: true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error { return applyEnvironment(cmd.Flags()) },
	}
	root.AddCommand(serveCommand(), doctorCommand(), stdioCommand(), pushCommand(), tokenCommand(), backupCommand())
	root.AddCommand(recordCommand(), diagnoseCommand(), traceCommand(), gdbCommand(), dapCommand())
	return root
}
