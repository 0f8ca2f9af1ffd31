package dashboard

import (
	"fmt"
	"html/template"
	"net/url"
	"path"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/labstack/echo/v4"

	"github.com/rrscope/rrscope/app/view"
)

var formats = template.FuncMap{
	"ago": ago, "took": took, "fileLine": fileLine, "prose": prose, "plural": plural,
	"sessionURL": sessionURL, "momentURL": momentURL, "traceURL": traceURL, "shortID": shortID, "madeAt": madeAt, "pointsAtHeap": pointsAtHeap,
	"bytes": func(n int64) string { return humanize.IBytes(uint64(n)) },
	"comma": humanize.Comma,
	"stamp": func(t time.Time) string { return t.UTC().Format(time.DateTime) },
	"iso":   func(t time.Time) string { return t.UTC().Format(time.RFC3339) },
}

func sessionURL(id string) string { return view.SessionPath(id) }
func traceURL(name string) string { return "/traces/" + url.PathEscape(name) }
func shortID(id string) string    { return fmt.Sprintf("%.8s", id) }

// momentURL is empty if there is no such page.
func momentURL(sessionID, moment string) string {
	if sessionID == "" || moment == "" {
		return ""
	}
	return view.MomentPath(sessionID, moment, view.Focus{})
}

func ago(t time.Time) string {
	switch age := time.Since(t); {
	case age < time.Minute:
		return "just now"
	case age < 7*24*time.Hour:
		return humanize.Time(t)
	}
	return t.UTC().Format("2 Jan 2006")
}

func took(d time.Duration) string {
	switch {
	case d < time.Millisecond:
		return "<1 ms"
	case d < time.Second:
		return fmt.Sprintf("%d ms", d.Milliseconds())
	case d < time.Minute:
		return fmt.Sprintf("%.1f s", d.Seconds())
	}
	return d.Round(time.Second).String()
}

func plural(n int, noun string) string {
	switch {
	case n == 1:
	case strings.HasSuffix(noun, "s") || strings.HasSuffix(noun, "ch"):
		noun += "es"
	default:
		noun += "s"
	}
	return humanize.Comma(int64(n)) + " " + noun
}

func fileLine(place view.Place) string {
	if place.File == "" {
		return ""
	}
	return fmt.Sprintf("%s:%d", path.Base(string(place.File)), place.Line)
}

// A span is a run of text. Templates escape it, so no markup is ever built from text.
type span struct{ Text, Class, URL string }

var backticks = regexp.MustCompile("(?s)```(?:\\w*\n)?(.+?)```|`([^`\n]+)`")

// prose marks what stands between backticks as code. Agents write notes that way, and so do our own messages.
func prose(text string) (spans []span) {
	shown := 0
	for _, at := range backticks.FindAllStringSubmatchIndex(text, -1) {
		inner := text[max(at[2], at[4]):max(at[3], at[5])] // the form that did not match is at -1
		spans, shown = append(spans, span{Text: text[shown:at[0]]}, span{Text: inner, Class: "code"}), at[1]
	}
	return append(spans, span{Text: text[shown:]})
}

// pager holds the addresses of the pages on either side, where there are any.
type pager struct {
	Previous, Next string
	Sorted         bool // by something other than time
}

// pageNumber is the parameter "page", counted from 1.
func pageNumber(c echo.Context) int {
	number, _ := strconv.ParseInt(c.QueryParam("page"), 10, 32) // nonsense is the first page
	return max(int(number), 1)
}

func pagerAround(c echo.Context, number int, more bool) (p pager) {
	if number > 1 {
		p.Previous = withParameter(c, "page", strconv.Itoa(number-1))
	}
	if more {
		p.Next = withParameter(c, "page", strconv.Itoa(number+1))
	}
	return p
}

// withParameter returns the address of another page of the same list. An empty value gives the first.
func withParameter(c echo.Context, name, value string) string {
	query := c.Request().URL.Query()
	for _, position := range []string{"page", "cursor", "before", "from", "after"} {
		query.Del(position)
	}
	if query.Del(name); value != "" {
		query.Set(name, value)
	}
	return strings.TrimSuffix(c.Request().URL.EscapedPath()+"?"+query.Encode(), "?")
}
