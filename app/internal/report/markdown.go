package report

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// markdown builds a document in which text from programs and notes stays text.
type markdown struct{ strings.Builder }

var (
	backticks = regexp.MustCompile("`+")
	fenceLine = regexp.MustCompile("^\\s*(`{3,}|~{3,})\\s*([\\w+#.-]*)\\s*$")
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

func escape(text string) string { return inline.ReplaceAllString(text, `\$0`) }

// plain keeps a line's code spans, as agents and our own messages write them, and escapes the rest.
func plain(text string) string {
	text = oneLine(text)
	var out strings.Builder
	runs, written := backticks.FindAllStringIndex(text, -1), 0
	for len(runs) > 0 {
		opening := runs[0]
		runs = runs[1:]
		if i := slices.IndexFunc(runs, func(run []int) bool { return run[1]-run[0] == opening[1]-opening[0] }); i >= 0 {
			out.WriteString(escape(text[written:opening[0]]) + code(text[opening[1]:runs[i][0]]))
			written, runs = runs[i][1], runs[i+1:]
		}
	}
	return out.String() + escape(text[written:])
}

func (m *markdown) paragraph(format string, args ...any) {
	m.WriteString(strings.TrimSpace(fmt.Sprintf(format, args...)) + "\n\n")
}

// quote sets a note apart. Its fenced blocks stay as they are, and one that is left open ends with the note.
func (m *markdown) quote(text string) {
	for lines := strings.Split(strings.ReplaceAll(text, "\r", "\n"), "\n"); len(lines) > 0; {
		opening := fenceLine.FindStringSubmatch(lines[0])
		if opening == nil {
			m.quoteLines(plain(lines[0]))
			lines = lines[1:]
			continue
		}
		lines = lines[1:]
		end := slices.IndexFunc(lines, func(line string) bool {
			line = strings.TrimSpace(line)
			return strings.HasPrefix(line, opening[1]) && strings.Trim(line, opening[1][:1]) == ""
		})
		if end < 0 {
			end = len(lines)
		}
		mark := fence(strings.Join(lines[:end], "\n"), 3)
		m.quoteLines(slices.Concat([]string{mark + opening[2]}, lines[:end], []string{mark})...)
		lines = lines[min(end+1, len(lines)):]
	}
	m.WriteString("\n")
}

func (m *markdown) quoteLines(lines ...string) {
	for _, line := range lines {
		m.WriteString(strings.TrimRight("> "+line, " ") + "\n")
	}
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
