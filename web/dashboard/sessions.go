package dashboard

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/labstack/echo/v4"
	"golang.org/x/text/unicode/norm"

	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/view"
	"github.com/rrscope/rrscope/store"
)

const (
	sessionsPerPage = 25
	maxSearchWords  = 200
	maxSearchBytes  = 4000
)

type sessionsPage struct {
	Search   string
	Sessions []store.ListedSession
	Pager    pager
	Clients  []client // only while there has been no session
}

var searchTerm = regexp.MustCompile(`["“”][^"“”]*["“”]|[^\s"“”]+`)

// searchTerms splits a search into its quoted phrases and its other words. Pages show no backticks, so they do not count.
func searchTerms(search string) (terms []string) {
	for _, match := range searchTerm.FindAllString(strings.Join(strings.Fields(strings.ReplaceAll(search, "`", "")), " "), -1) {
		if term := strings.Trim(match, `"“” `); term != "" && !slices.Contains(terms, term) {
			terms = append(terms, term)
		}
	}
	return terms
}

func (d *dashboard) showSessions(c echo.Context) error {
	ctx := c.Request().Context()
	page := sessionsPage{Search: norm.NFC.String(view.Printable(strings.TrimSpace(c.QueryParam("q"))))}
	words := searchTerms(page.Search)
	if len(words) > maxSearchWords || len(page.Search) > maxSearchBytes {
		return fault.New(fault.Invalid, "A search can have %d different words and %d bytes.", maxSearchWords, maxSearchBytes).Then("Go back and shorten it.")
	}
	updates, err := d.liveFor(ctx, "")
	if err != nil {
		return err
	}
	found, err := d.App.Store.SearchSessions(ctx, store.SessionSearch{
		Words: words, Offset: (pageNumber(c) - 1) * sessionsPerPage, Limit: sessionsPerPage + 1,
	})
	if err != nil {
		return err
	}
	page.Sessions, page.Pager = found[:min(len(found), sessionsPerPage)], pagerAround(c, pageNumber(c), len(found) > sessionsPerPage)
	if len(found) == 0 && page.Search == "" && pageNumber(c) == 1 {
		page.Clients = clientsOf(d.PublicURL)
	}
	return render(c, frame{Template: "sessions", Title: "Sessions", Tab: "sessions", Live: updates}, page)
}

func (d *dashboard) showConnect(c echo.Context) error {
	return render(c, frame{Template: "connect", Title: "Connect an agent", Tab: "sessions"}, clientsOf(d.PublicURL))
}

// client is how to connect one kind of agent.
type client struct{ Name, Where, Setting string }

func clientsOf(publicURL string) []client {
	return []client{
		{"Claude Code", "Run this in a terminal.", fmt.Sprintf(
			`claude mcp add --transport http rrscope %s/mcp --header "Authorization: Bearer $RRSCOPE_TOKEN"`, publicURL)},
		{"Cursor", "Save this as `.cursor/mcp.json`.", fmt.Sprintf(`{"mcpServers": {"rrscope": {
  "url": %q,
  "headers": {"Authorization": "Bearer ${env:RRSCOPE_TOKEN}"}
}}}`, publicURL+"/mcp?tools=core")},
		{"VS Code", "Save this as `.vscode/mcp.json`. It asks for the token.", fmt.Sprintf(`{
  "inputs": [{"type": "promptString", "id": "rrscope-token", "description": "rrscope token", "password": true}],
  "servers": {"rrscope": {
    "type": "http",
    "url": %q,
    "headers": {"Authorization": "Bearer ${input:rrscope-token}"}
  }}
}`, publicURL+"/mcp")},
	}
}
