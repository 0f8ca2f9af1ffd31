package compat

import (
	"encoding/json"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rrscope/rrscope/app/testkit"
	"github.com/rrscope/rrscope/web/webtest"
)

var (
	subcommandLine = regexp.MustCompile(`(?m)^  ([a-z]+) `)
	flagLine       = regexp.MustCompile(`(?m)^ +(?:-\w, )?(--[a-z-]+)(?: (\S+))?`)
	variableName   = regexp.MustCompile(`RRSCOPE_[A-Z_]+`)
	metricLine     = regexp.MustCompile(`# TYPE (rrscope_\w+ \w+)`)
	pageRoute      = regexp.MustCompile(`\be\.(GET|POST)\("([^"*]+)"`)
)

// commands lists a command and those under it, with their flags and the choices of each.
// A flag's variable is named after it.
func (v version) commands(t *testing.T, path ...string) (names []string) {
	command := strings.Join(append([]string{"rrscope"}, path...), " ")
	help := v.run(t, append(path, "--help")...)
	names = append(names, command)
	for _, flag := range flagLine.FindAllStringSubmatch(help, -1) {
		names = append(names, command+" "+flag[1])
		if choices := strings.Split(flag[2], "|"); len(choices) > 1 {
			for _, choice := range choices {
				names = append(names, command+" "+flag[1]+" "+choice)
			}
		}
	}
	_, list, _ := strings.Cut(help, "Available Commands:")
	list, _, _ = strings.Cut(list, "\n\n")
	for _, subcommand := range subcommandLine.FindAllStringSubmatch(list, -1) {
		names = append(names, v.commands(t, slices.Concat(path, subcommand[1:])...)...)
	}
	return names
}

func (v version) composeVariables(t *testing.T) (names []string) {
	for _, name := range variableName.FindAllString(readFile(t, v.source, "compose.yaml"), -1) {
		names = append(names, "Compose's "+name)
	}
	return names
}

func apiRoutes(t *testing.T, s *webtest.Process) (names []string) {
	_, document := s.Request(t, "GET", "/api/openapi.json", nil)
	for path, methods := range webtest.Decode[map[string]map[string]json.RawMessage](t, document.Get("paths")) {
		for method := range methods {
			names = append(names, strings.ToUpper(method)+" "+path)
		}
	}
	return names
}

func metrics(t *testing.T, s *webtest.Process) (names []string) {
	s.Call(t, "traces_list", nil) // a counter shows only once it has counted
	anonymously(t, s, "GET", "/metrics")
	_, page := s.Request(t, "GET", "/metrics", nil)
	for _, metric := range metricLine.FindAllStringSubmatch(page.Text, -1) {
		names = append(names, "the metric "+metric[1])
	}
	return names
}

func resourcesAndPrompts(t *testing.T, s *webtest.Process) (names []string) {
	for resource, err := range s.Session.Resources(t.Context(), nil) {
		must(t, err)
		names = append(names, resource.URI)
	}
	for template, err := range s.Session.ResourceTemplates(t.Context(), nil) {
		must(t, err)
		names = append(names, template.URITemplate)
	}
	for prompt, err := range s.Session.Prompts(t.Context(), nil) {
		must(t, err)
		for _, argument := range prompt.Arguments {
			names = append(names, "the prompt "+prompt.Name+" with "+argument.Name)
		}
	}
	return names
}

func (v version) names(t *testing.T, s *webtest.Process) (all []string) {
	for kind, names := range [][]string{v.commands(t), v.composeVariables(t), apiRoutes(t, s), metrics(t, s), resourcesAndPrompts(t, s)} {
		if all = append(all, names...); len(names) < 2 {
			t.Fatalf("list %d of %s could not be read: %q", kind, v.source, names)
		}
	}
	return all
}

func anonymously(t *testing.T, s *webtest.Process, method, path string) (status int) {
	request, err := http.NewRequestWithContext(t.Context(), method, s.URL+path, nil)
	must(t, err)
	response, err := http.DefaultTransport.RoundTrip(request)
	must(t, err)
	must(t, response.Body.Close())
	return response.StatusCode
}

func TestRoutesFlagsAndVariables(t *testing.T) {
	now := today(t)
	service := now.serve(t, testkit.Config(t))
	kept := now.names(t, service)
	eachRelease(t, func(t *testing.T, old version) {
		for _, name := range old.names(t, old.serve(t, testkit.Config(t))) {
			if !slices.Contains(kept, name) {
				t.Errorf("%s is gone", name)
			}
		}
		// No document lists the pages. One that exists asks for a token before it looks at its parameters.
		pages := pageRoute.FindAllStringSubmatch(readFile(t, old.source, "web/server.go")+readFile(t, old.source, "web/dashboard/dashboard.go"), -1)
		if len(pages) < 10 {
			t.Fatalf("the release's pages could not be read: %q", pages)
		}
		for _, page := range pages {
			if status := anonymously(t, service, page[1], page[2]); status == http.StatusNotFound || status == http.StatusMethodNotAllowed {
				t.Errorf("%s %s is gone", page[1], page[2])
			}
		}
	})
}
