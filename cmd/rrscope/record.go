package main

import (
	"cmp"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/rrscope/rrscope/app/query"
	"github.com/rrscope/rrscope/app/traces"
)

// recordOptions are what `record` can be told.
type recordOptions struct {
	request   traces.RecordRequest
	timeout   time.Duration
	variables []string
	input     string
}

func recordCommand() *cobra.Command {
	var o recordOptions
	cmd := verdictCommand(&cobra.Command{
		Use: "record [flags] -- COMMAND...", Short: "Record a command in a running service, and explain its failure",
		Long: "Record a command in a running service, and explain its failure. One argument may be a whole shell line.\n\n" +
			"The exit status is the command's own, or 128+N if signal N killed it. It is 1 for a failure that the command did not\n" +
			"pass on, 124 if the timeout cut it off, and 125 if rrscope could not record it.",
		Example: "  rrscope record -- cargo test\n  rrscope record --chaos --until-failure 200 -- 'make && ./server_test'",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return errors.New("name the command to record, as in `rrscope record -- ./a.out`")
			}
			return nil
		},
	}, o.run)
	flags := cmd.Flags()
	flags.SetInterspersed(false) // the command's own flags are not ours, even with no --
	flags.StringVar(&o.request.Name, "name", "", "the trace's name; by default the program's and a number")
	flags.StringVar(&o.request.Cwd, "cwd", "", "where to run it, as the service names that folder; by default here")
	flags.StringArrayVarP(&o.variables, "env", "e", nil, "NAME=value for the command, or NAME to pass yours on")
	flags.StringVar(&o.input, "input", "", "a text file for its standard input, or - for this command's own")
	flags.Var(secondsValue(&o.timeout), "timeout", "when to cut a run off; by default 2m")
	flags.IntVar(&o.request.UntilFailure, "until-failure", 0, "run it up to so many times, and keep the first run that fails")
	addSwitch(flags, &o.request.Chaos, "chaos", "schedule threads at random, to bring out races")
	addSwitch(flags, &o.request.Terminal, "terminal", "give it a terminal instead of pipes")
	flags.StringVar(&o.request.Environment, "environment", "", "whose programs to use: host, appliance, or the path of an image")
	return cmd
}

func (o *recordOptions) run(cmd *cobra.Command, c *client, args []string) (status int, err error) {
	request := o.request
	request.Command, request.Timeout, request.Env = args, o.timeout.Seconds(), variablesOf(o.variables)
	if request.Cwd, err = workingFolder(request.Cwd); err != nil {
		return 0, err
	}
	if request.Stdin, err = readInput(cmd, o.input); err != nil {
		return 0, err
	}
	c.announce("Recording " + strings.Join(args, " "))
	recording, err := call[traces.Recording](cmd.Context(), c, "record", request)
	if err != nil {
		return 0, err
	}
	out := terminal{cmd.OutOrStdout()}
	out.recording(recording, c.dashboard)
	if recording.Failed && recording.Trace != "" {
		// The command's failure is the news, even if it cannot be explained.
		if _, err := explain(cmd.Context(), c, out, query.DiagnoseRequest{Trace: string(recording.Trace)}, false); err != nil {
			cmd.PrintErrln("rrscope: it could not be diagnosed:", printable(err.Error()))
		}
	}
	return statusOf(recording), nil
}

func statusOf(r traces.Recording) int {
	switch {
	case r.Interrupted:
		return statusInterrupted
	case r.TimedOut:
		return statusTimedOut
	case r.ExitCode != nil && *r.ExitCode < 0:
		return statusSignal - *r.ExitCode
	case r.ExitCode != nil && *r.ExitCode > 0:
		return *r.ExitCode
	case r.Failed:
		return statusFailed
	}
	return 0
}

func variablesOf(entries []string) map[string]string {
	variables := map[string]string{}
	for _, entry := range entries {
		if name, value, given := strings.Cut(entry, "="); given {
			variables[name] = value
		} else if value, set := os.LookupEnv(name); set {
			variables[name] = value
		}
	}
	return variables
}

// workingFolder starts from the workspace where that is known and this command is outside it, as under `docker compose exec`.
func workingFolder(given string) (string, error) {
	if filepath.IsAbs(given) || strings.HasPrefix(given, "~") {
		return given, nil
	}
	here, err := os.Getwd()
	if workspace := strings.TrimSpace(os.Getenv(variableOf("workspace"))); workspace != "" {
		workspace, err = absolutePath(workspace)
		if relative, _ := filepath.Rel(workspace, here); !filepath.IsLocal(relative) {
			here = workspace
		}
	}
	return filepath.Join(here, given), err
}

func readInput(cmd *cobra.Command, path string) (string, error) {
	const most = 1 << 20
	source := cmd.InOrStdin()
	if path == "" {
		return "", nil
	} else if path != "-" {
		path, err := absolutePath(path)
		file, openErr := os.Open(path)
		if err := cmp.Or(err, openErr); err != nil {
			return "", err
		}
		defer file.Close()
		source = file
	}
	text, err := io.ReadAll(io.LimitReader(source, most+1))
	if len(text) > most || !utf8.Valid(text) {
		return "", errors.New("--input takes up to 1 MiB of UTF-8 text: put anything else in the workspace, and record 'COMMAND < FILE'")
	}
	return string(text), err
}
