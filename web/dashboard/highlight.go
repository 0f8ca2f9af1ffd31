package dashboard

import (
	"bytes"
	"encoding/json"
	"path"
	"regexp"
	"strings"

	"github.com/alecthomas/chroma/v2"
	"github.com/alecthomas/chroma/v2/lexers"

	"github.com/rrscope/rrscope/app/moment"
	"github.com/rrscope/rrscope/app/view"
)

type codeLine struct {
	Number  int
	Current bool
	Spans   []span
	Runs    string // how often it ran, if that was counted
}

// highlight colours the lines of a listing that lie within reach of its place.
func highlight(place view.Place, listing []view.SourceLine, reach int) (lines []codeLine) {
	var text strings.Builder
	for _, line := range listing {
		if distance := line.Number - int(place.Line); -reach <= distance && distance <= reach {
			lines = append(lines, codeLine{Number: line.Number, Current: distance == 0, Spans: []span{{Text: line.Content}}})
			text.WriteString(strings.ReplaceAll(line.Content, "\r", "") + "\n")
		}
	}
	tokens, err := chroma.Coalesce(lexerFor(string(place.File))).Tokenise(nil, text.String())
	if err != nil {
		return lines
	}
	split := chroma.SplitTokensIntoLines(tokens.Tokens())
	for i := range min(len(split), len(lines)) {
		lines[i].Spans = nil
		for _, token := range split[i] {
			lines[i].Spans = append(lines[i].Spans, span{Text: strings.TrimSuffix(token.Value, "\n"), Class: classOf(token.Type)})
		}
	}
	return lines
}

var languages = map[string]string{".c": "c", ".rs": "rust", ".go": "go", ".s": "gas", ".zig": "zig", ".d": "d", ".f90": "fortran"}

// lexerFor takes any other file for C++, whose sources have many endings and whose headers often have none.
func lexerFor(file string) chroma.Lexer {
	if language, known := languages[strings.ToLower(path.Ext(file))]; known {
		return lexers.Get(language)
	}
	return lexers.Get("c++")
}

func classOf(token chroma.TokenType) string {
	switch {
	case token == chroma.KeywordType, token == chroma.NameClass, token == chroma.NameBuiltin:
		return "type"
	case token.InCategory(chroma.Keyword), token == chroma.CommentPreproc:
		return "keyword"
	case token.InSubCategory(chroma.LiteralString), token == chroma.CommentPreprocFile:
		return "string"
	case token.InCategory(chroma.Literal):
		return "number"
	case token.InCategory(chroma.Comment):
		return "comment"
	case token == chroma.NameFunction:
		return "function"
	}
	return ""
}

var momentShape = regexp.MustCompile(`m[0-9a-z]{16,}`)

// showJSON indents JSON, leaves other text as it is, and links the moments in either.
func showJSON(text, sessionID string) (spans []span) {
	var indented bytes.Buffer
	if json.Indent(&indented, []byte(text), "", "  ") == nil {
		text = indented.String()
	}
	shown := 0
	for _, at := range momentShape.FindAllStringIndex(text, -1) {
		word := text[at[0]:at[1]]
		if _, err := moment.Parse(word); err == nil {
			spans, shown = append(spans, span{Text: text[shown:at[0]]}, span{Text: word, URL: momentURL(sessionID, word)}), at[1]
		}
	}
	return append(spans, span{Text: text[shown:]})
}
