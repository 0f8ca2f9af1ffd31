package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/rrscope/rrscope/app"
	"github.com/rrscope/rrscope/app/access"
	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/host"
	"github.com/rrscope/rrscope/web"
)

const safeTokenLength = 16

func serveCommand() *cobra.Command {
	var s settings
	cmd := &cobra.Command{
		Use: "serve", Short: "Run the service", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			s.startLogging(cmd.ErrOrStderr())
			err := s.serve(cmd.Context(), cmd.OutOrStdout())
			if cmd.Context().Err() != nil && errors.Is(err, context.Canceled) {
				return nil // stopped while starting
			}
			return err
		},
	}
	s.addFlags(cmd.Flags())
	return cmd
}

func (s *settings) startLogging(out io.Writer) {
	var level slog.Level
	_ = level.UnmarshalText([]byte(s.logLevel)) // the flag admits only valid ones
	options := &slog.HandlerOptions{Level: level}
	var handler slog.Handler = slog.NewJSONHandler(out, options)
	if s.logFormat == "text" {
		handler = slog.NewTextHandler(out, options)
	}
	slog.SetDefault(slog.New(handler))
}

func (s *settings) serve(ctx context.Context, out io.Writer) (err error) {
	lock, err := lockData(s.app.Data)
	if err != nil {
		return err
	}
	defer lock.Close()
	listener, err := s.listen()
	if err != nil {
		return err
	}
	defer listener.Close()
	appliance, err := app.Open(ctx, s.app)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, appliance.Close()) }()
	server, err := web.New(ctx, appliance, s.web)
	if err != nil {
		return err
	}
	if err := s.welcome(ctx, appliance, out); err != nil {
		return err
	}

	var chores sync.WaitGroup
	defer chores.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	chores.Go(func() {
		defer fault.Recover(nil)
		enforceRetention(ctx, appliance, server.Audit)
	})
	defer slog.Info("stopped")
	return server.Serve(ctx, listener)
}

// lockData keeps a second service out of the data directory until the file is closed or the process ends.
func lockData(dir string) (*os.File, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("cannot make the data directory: %w", err)
	}
	lock, err := os.OpenFile(filepath.Join(dir, "lock"), os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, fmt.Errorf("cannot use the data directory: %w", err)
	}
	// Unlike flock, this kind of lock is not held on by a child that was between fork and exec when the service died.
	if syscall.FcntlFlock(lock.Fd(), syscall.F_SETLK, &syscall.Flock_t{Type: syscall.F_WRLCK}) != nil {
		return nil, errors.Join(fmt.Errorf("another rrscope is using %s: stop it, or set RRSCOPE_DATA to another folder", dir), lock.Close())
	}
	return lock, nil
}

func (s *settings) listen() (net.Listener, error) {
	listener, err := net.Listen("tcp", s.address)
	if err != nil {
		return nil, fmt.Errorf("%w: set RRSCOPE_ADDR to another address", err)
	}
	name, _, _ := net.SplitHostPort(s.address)
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	own, _ := parseURL(net.JoinHostPort(name, port)) // it has just been listened on
	s.web.AllowedHosts = append(s.web.AllowedHosts, own)
	s.web.PublicURL = cmp.Or(s.web.PublicURL, own)
	return listener, nil
}

// describeHost tells the operator what a token can read beside the workspace.
func (s *settings) describeHost(appliance *app.App) string {
	if problem := appliance.Traces.HostProblem(); problem != nil {
		return "Programs run on the appliance's Debian. " + problem.Error()
	}
	folders := append([]string{"system folders, /opt and toolchains"}, s.app.HostFolders...)
	return "A token can also read the host's " + strings.Join(folders, ", ") + ". RRSCOPE_HOST_PROGRAMS=false turns that off."
}

// welcome does what the first start does, and says how to connect.
func (s *settings) welcome(ctx context.Context, appliance *app.App, out io.Writer) error {
	lines := [][2]string{{"Counter", fmt.Sprintf("%s. %s", appliance.Host.Counter, appliance.Host.Reason)}, {"Workspace", s.app.Workspace}}
	lines = append(lines, [2]string{"Host", s.describeHost(appliance)})
	for _, warning := range appliance.Host.Warnings {
		lines = append(lines, [2]string{"Warning", warning})
	}
	if room, err := host.MeasureRoom(s.app); err == nil && room.Problem() != nil {
		lines = append(lines, [2]string{"Warning", room.Problem().Error()})
	}
	if s.example {
		if recorded, err := recordExampleOnce(ctx, appliance); err != nil {
			slog.Warn("cannot record the example", "error", err)
		} else if recorded {
			lines = append(lines, [2]string{"Example", "a crash is recorded; ask your agent: Why did the trace " + exampleName + " crash?"})
		}
	}
	// The token is made last: it can be shown only once, so nothing may fail after it.
	secret, err := access.NewTokens(appliance.Store, s.web.Token).CreateFirst(ctx)
	if err != nil {
		return err
	}
	link, note := s.web.PublicURL+"/", "the one you have; `rrscope token create NAME` makes another"
	if secret != "" {
		link, note = link+"signin?token="+secret, secret+"  "+access.ShownOnce
	} else if s.web.Token != "" {
		note = "the one in RRSCOPE_TOKEN"
	}
	if s.web.Token != "" && len(s.web.Token) < safeTokenLength {
		slog.Warn("RRSCOPE_TOKEN is short enough to guess; use a long random one")
	}
	var text strings.Builder
	for _, line := range append(lines, [][2]string{{"Token", note}, {"MCP", s.web.PublicURL + "/mcp"}, {"Dashboard", link}}...) {
		fmt.Fprintf(&text, "  %-10s %s\n", line[0], line[1])
	}
	_, err = fmt.Fprintf(out, "rrscope %s is ready.\n\n%s\n  claude mcp add --transport http rrscope %s/mcp --header \"Authorization: Bearer %s\"\n\n",
		web.Version, &text, s.web.PublicURL, cmp.Or(secret, "$RRSCOPE_TOKEN"))
	return err
}
