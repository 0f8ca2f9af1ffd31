package query

import (
	"fmt"
	"regexp"
	"strings"
)

// markdown builds a document in which text from programs and notes stays text.
type markdown struct{ strings.Builder }

var (
	backticks = regexp.MustCompile("`+")
	// What could start markup, HTML, a link or a mention within a line.
	inline = regexp.MustCompile("[\\\\`*_\\[\\]<>&@|~#]")
)

// fence returns a run of backticks that the text does not contain.
func fence(text string, least int) string {
	for _, run := range backticks.FindAllString(text, -1) {
		least = max(least, len(run)+1)
	}
	return strings.Repeat("`", least)
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

func code(text string) string {
	text = oneLine(text)
	mark := fence(text, 1)
	if len(mark) > 1 || text == "" {
		text = " " + text + " "
	}
	return mark + text + mark
}

func plain(text string) string { return inline.ReplaceAllString(oneLine(text), `\$0`) }

func (m *markdown) paragraph(format string, args ...any) {
	m.WriteString(strings.TrimSpace(fmt.Sprintf(format, args...)) + "\n\n")
}

func (m *markdown) quote(text string) {
	for line := range strings.Lines(text) {
		m.WriteString("> " + plain(line) + "\n")
	}
	m.WriteString("\n")
}

func (m *markdown) list(count int, item func(i int) string) {
	for i := range count {
		fmt.Fprintf(m, "%d. %s\n", i+1, item(i))
	}
	if count > 0 {
		m.WriteString("\n")
	}
}

func (m *markdown) block(title string, lines []string) {
	if len(lines) == 0 {
		return
	}
	if title != "" {
		m.paragraph("%s", title)
	}
	text := strings.Join(lines, "\n")
	m.paragraph("%s\n%s\n%[1]s", fence(text, 3), text)
}
