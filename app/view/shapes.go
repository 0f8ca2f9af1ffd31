package view

import (
	"fmt"
	"path"
)

// Place is a place in the code. What the debug info does not give is null.
type Place struct {
	Function Text   `json:"function"`
	File     Text   `json:"file"`
	Line     Number `json:"line"`
}

// String names the place in a sentence.
func (p Place) String() string {
	function := string(p.Function)
	if function == "" {
		function = "code without symbols"
	}
	if p.File == "" {
		return function
	}
	return fmt.Sprintf("%s at %s:%d", function, path.Base(string(p.File)), p.Line)
}

// Site is a place with the text of its line.
type Site struct {
	Place
	Source string `json:"source,omitempty" jsonschema:"the text of that line"`

	SourceWarning string `json:"source_warning,omitempty" jsonschema:"why that text may not be what ran"`
}

// Recheck adds a warning to a line that was quoted without one, if its file has one now.
func (s *Site) Recheck(warningOf func(Place) string) {
	if s.Source != "" && s.SourceWarning == "" {
		s.SourceWarning = warningOf(s.Place)
	}
}

// Var is a variable or an expression, and its value.
type Var struct {
	Name              string `json:"name"`
	Value             Text   `json:"value"`
	Type              Text   `json:"type"`
	Error             string `json:"error,omitempty" jsonschema:"why there is no value"`
	Argument          bool   `json:"argument,omitempty"`
	BeforeDeclaration bool   `json:"before_declaration,omitempty" jsonschema:"the line that declares it has not finished, so the value may be garbage"`
}

// Brief shortens long values and types, so that many variables fit in one reply.
func Brief(vars []Var, each int) []Var {
	brief := make([]Var, len(vars))
	for i, v := range vars {
		v.Value, v.Type = Text(Shorten(string(v.Value), each)), Text(Shorten(string(v.Type), 200))
		brief[i] = v
	}
	return brief
}

// SourceLine is one line of a file.
type SourceLine struct {
	Number  int    `json:"line_num"`
	Content string `json:"content"`
	Runs    *int   `json:"runs,omitempty" jsonschema:"how often it ran in the whole process, if it has code and was counted"`
	AtLeast bool   `json:"at_least,omitempty" jsonschema:"counting stopped there"`
}

// Call is an instruction to the caller: the tool to call next.
type Call struct {
	Tool      string    `json:"tool"`
	Arguments Arguments `json:"arguments"`
	Why       string    `json:"why"`
}

// Arguments are those of a Call.
type Arguments struct {
	SessionID  string `json:"session_id,omitempty"`
	Trace      string `json:"trace,omitempty"`
	Passing    string `json:"passing,omitempty"`
	Test       string `json:"test,omitempty"`
	Expression string `json:"expression,omitempty"`
	Text       string `json:"text,omitempty"`
	FrameNum   *int   `json:"frame_num,omitempty"`
	Moment     string `json:"moment,omitempty"`
	Pid        int    `json:"pid,omitempty"`

	// For record.
	Command      string `json:"command,omitempty"`
	Cwd          string `json:"cwd,omitempty"`
	Environment  string `json:"environment,omitempty"`
	Aim          string `json:"aim,omitempty"`
	Chaos        bool   `json:"chaos,omitempty"`
	UntilFailure int    `json:"until_failure,omitempty"`
}
