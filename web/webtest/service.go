// Package webtest runs the real service for tests, in process or as the real binary, with the SDK's real client.
package webtest

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"testing"

	"github.com/rrscope/rrscope/app"
	"github.com/rrscope/rrscope/app/config"
	"github.com/rrscope/rrscope/app/testkit"
	"github.com/rrscope/rrscope/store"
	"github.com/rrscope/rrscope/web"
)

// Token is the secret that test services accept. Its name is access.FixedToken.
const Token = "a-token-for-tests-only"

// Settings are what an Option may change, such as s.MaxReplays or s.Patience.
type Settings struct {
	config.Config
	web.Options
}

// Option edits the settings before the service starts.
type Option = func(s *Settings)

// Service is the service running in this process, and a client of it.
type Service struct {
	*Client
	Config config.Config
	App    *app.App        // replaced by Restart
	Audit  *store.AuditLog // replaced by Restart

	options web.Options
	stop    func() error
}

// Start runs a service on a loopback port, with an empty data directory and workspace, until the test ends.
func Start(t testing.TB, options ...Option) *Service {
	t.Helper()
	s, err := Open(t.TempDir(), options...)
	must(t, err)
	t.Cleanup(func() {
		if err := s.Close(); err != nil {
			t.Error(err)
		}
	})
	return s
}

// Open is Start for TestMain: the service keeps its files under dir and runs until Close.
func Open(dir string, options ...Option) (*Service, error) {
	slog.SetLogLoggerLevel(slog.LevelError)
	cfg, err := testkit.ConfigIn(dir)
	if err != nil {
		return nil, err
	}
	settings := Settings{Config: cfg, Options: web.Options{Token: Token}}
	for _, option := range options {
		option(&settings)
	}
	s := &Service{Config: settings.Config, options: settings.Options}
	url, err := s.serve("127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	if s.Client, err = Dial(url, settings.Token); err != nil {
		return nil, errors.Join(err, s.stop())
	}
	return s, nil
}

func (s *Service) serve(address string) (url string, err error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return "", err
	}
	url = "http://" + listener.Addr().String()
	if s.options.PublicURL == "" {
		s.options.PublicURL = url
	}
	appliance, err := app.Open(context.Background(), s.Config)
	if err != nil {
		return "", errors.Join(err, listener.Close())
	}
	server, err := web.New(context.Background(), appliance, s.options)
	if err != nil {
		return "", errors.Join(err, listener.Close(), appliance.Close())
	}
	ctx, cancel := context.WithCancel(context.Background())
	served := make(chan error, 1)
	go func() { served <- server.Serve(ctx, listener) }()
	s.App, s.Audit = appliance, server.Audit
	s.stop = func() error {
		s.stop = func() error { return nil }
		cancel()
		return errors.Join(<-served, appliance.Close())
	}
	return url, nil
}

// Restart stops the service in order and starts it again, with s.Config, on the same port and data.
func (s *Service) Restart(t testing.TB) {
	t.Helper()
	must(t, s.Close())
	_, err := s.serve(addressOf(s.URL))
	must(t, err)
	must(t, s.connect())
}

// Close stops the service. Calling it again does nothing.
func (s *Service) Close() error {
	s.transport.CloseIdleConnections()
	defer s.Disconnect()
	return s.stop()
}

func addressOf(url string) string { return url[len("http://"):] }
