package access

import (
	"net/url"
	"regexp"
	"strings"
)

// label is what stands before a token where people copy it from: a header, a variable, or the lines of the first start.
var label = regexp.MustCompile(`(?i)^.*(\bbearer\s|RRSCOPE_TOKEN["']?\s*[=:]|^token[\s:=])`)

// unwrap finds a token in what people copy along with it: quotes, a label, or the sign-in link.
func unwrap(text string) string {
	const quotes = "\"'`“”‘’ \t\r\n"
	text = strings.Trim(text, quotes)
	if link, err := url.Parse(text); err == nil && link.Query().Has("token") {
		return link.Query().Get("token")
	}
	text = strings.TrimSuffix(text, ShownOnce)
	return strings.Trim(label.ReplaceAllString(text, ""), quotes+",;")
}

// ShownOnce follows the token that the first start prints.
const ShownOnce = "(shown only this once)"
