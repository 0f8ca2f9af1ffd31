package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"

	"github.com/spf13/cobra"
)

// remote is a running service, as the commands that are its clients see it.
type remote struct {
	url, token string
	agent      string
}

func (r *remote) addFlags(cmd *cobra.Command) {
	r.agent, r.url = "rrscope-"+cmd.Name(), "http://"+defaultAddress
	if address, err := parseAddress(os.Getenv(variableOf("addr"))); err == nil {
		r.url, _ = parseURL(address)
	}
	cmd.Flags().Var(urlValue(&r.url), "url", "where the service is")
	cmd.Flags().StringVar(&r.token, "token", "", "a token of the service")
	cmd.PreRunE = func(*cobra.Command, []string) error { return r.checkToken() }
}

func (r *remote) checkToken() error {
	if r.token == "" {
		return errors.New("a token is needed: set RRSCOPE_TOKEN to the one that the service printed at its first start")
	}
	return nil
}

// ask sends a request with no body. The caller closes the response's.
func (r *remote) ask(ctx context.Context, method, path string) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, method, r.url+path, nil)
	if err != nil {
		return nil, err
	}
	response, err := r.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	return response.Body, nil
}

// RoundTrip sends a request with the token. A refusal becomes an error, in the service's own words.
func (r *remote) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.Header.Set("Authorization", "Bearer "+strings.TrimSpace(r.token))
	request.Header.Set("User-Agent", r.agent)
	response, err := http.DefaultTransport.RoundTrip(request)
	if err != nil {
		return nil, fmt.Errorf("cannot reach rrscope at %s (is it running? RRSCOPE_URL says where it is): %w", r.url, err)
	}
	if response.StatusCode < http.StatusMultipleChoices {
		return response, nil
	}
	defer response.Body.Close()                                  // the original, not its replacement below
	body, _ := io.ReadAll(io.LimitReader(response.Body, 32<<10)) // whatever arrived is the best explanation there is
	var refusal struct {
		Error json.RawMessage `json:"error"`
	}
	reason := string(body)
	if json.Unmarshal(body, &refusal) == nil && json.Unmarshal(refusal.Error, &reason) != nil {
		// An error of MCP's own is for the MCP client to read.
		response.Body = io.NopCloser(strings.NewReader(string(body)))
		return response, nil
	}
	return nil, fmt.Errorf("%s answered %s: %s", r.url, response.Status, strings.TrimSpace(reason))
}
