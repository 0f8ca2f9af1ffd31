package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"

	"github.com/mattn/go-isatty"
	"github.com/spf13/cobra"

	"github.com/rrscope/rrscope/cmd/internal/adapter"
	"github.com/rrscope/rrscope/internal/handover"
)

// launch is an editor's launch configuration. What it leaves out comes from the command line.
type launch struct {
	Type    string `json:"type"`
	Request string `json:"request"`
	Name    string `json:"name"`
	spotOptions
	URL   string `json:"url,omitempty"`
	Token string `json:"token,omitempty"`
	Cwd   string `json:"cwd,omitempty"`
}

func dapCommand() *cobra.Command {
	var service remote
	var where spotOptions
	cmd := &cobra.Command{
		Use: "dap [SESSION]", Short: "Be an editor's debug adapter, starting where a session is", Args: cobra.MaximumNArgs(1),
		Long: "Be an editor's debug adapter, on standard input and output, starting where a session is. The session does not move.\n" +
			"SESSION is its id, or the link to its page or to one of its moments. The launch configuration can name it instead.\n" +
			"In a terminal, this prints that configuration.",
		RunE: func(cmd *cobra.Command, args []string) error {
			if where.complete(cmd, strings.Join(args, "")); isatty.IsTerminal(os.Stdin.Fd()) {
				return showLaunch(cmd, service, where)
			}
			return adapter.Serve(cmd.Context(), cmd.InOrStdin(), cmd.OutOrStdout(), func(ctx context.Context, configuration json.RawMessage) (adapter.Attachment, error) {
				return attachEditor(ctx, service, where, configuration)
			})
		},
	}
	service.addFlags(cmd)
	cmd.PreRunE = nil // the launch configuration may have the token
	where.addFlags(cmd)
	return cmd
}

func showLaunch(cmd *cobra.Command, service remote, where spotOptions) error {
	where.Session = cmp.Or(where.Session, "SESSION")
	cmd.PrintErrln("An editor runs this command itself. For VS Code, set it up as in docs/debuggers.md, and add this to launch.json:")
	encoder := json.NewEncoder(cmd.OutOrStdout())
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(launch{Type: "rrscope", Request: "attach", Name: "rrscope", spotOptions: where, URL: service.url, Cwd: "${workspaceFolder}"})
}

func attachEditor(ctx context.Context, service remote, where spotOptions, configuration json.RawMessage) (a adapter.Attachment, err error) {
	var given launch
	if err := json.Unmarshal(configuration, &given); err != nil && len(configuration) > 0 {
		return a, fmt.Errorf("the launch configuration is wrong: %w", err)
	}
	if given.Session == "" {
		given.spotOptions = spotOptions{where.Session, cmp.Or(given.Moment, where.Moment), cmp.Or(given.Thread, where.Thread), cmp.Or(given.Frame, where.Frame)}
	}
	spot, err := given.spot()
	if err == nil {
		service.url, err = parseURL(cmp.Or(strings.TrimSpace(given.URL), service.url))
	}
	if err == nil {
		a.Folder, err = absolutePath(cmp.Or(given.Cwd, "."))
	}
	if service.token = cmp.Or(given.Token, service.token); cmp.Or(err, service.checkToken()) != nil {
		return a, cmp.Or(err, service.checkToken())
	}
	c, err := service.connect(ctx, io.Discard)
	if err != nil {
		return a, err
	}
	a.Start, err = askFor[handover.Start](ctx, &service, http.MethodPost, spot.Path(handover.RouteCopy))
	a.Dashboard = c.dashboard
	a.Call = func(ctx context.Context, tool string, arguments json.RawMessage) (json.RawMessage, error) {
		return call[json.RawMessage](ctx, c, tool, arguments)
	}
	sources := handover.Spot{SessionID: a.Start.SessionID}.Path(handover.RouteSource)
	a.Source = func(ctx context.Context, file string, alike bool) (handover.Source, error) {
		return askFor[handover.Source](ctx, &service, http.MethodGet, fmt.Sprintf("%s&file=%s&alike=%t", sources, url.QueryEscape(file), alike))
	}
	return a, err
}

func askFor[Reply any](ctx context.Context, service *remote, method, path string) (reply Reply, err error) {
	body, err := service.ask(ctx, method, path)
	if err != nil {
		return reply, err
	}
	defer body.Close()
	err = json.NewDecoder(body).Decode(&reply)
	return reply, err
}
