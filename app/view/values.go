package view

// Child is one part of a value.
type Child struct {
	Name       string `json:"name"`
	Expression string `json:"expression" jsonschema:"names it in any tool, in the same frame"`
	Value      Text   `json:"value"`
	Type       Text   `json:"type"`
	Error      string `json:"error,omitempty" jsonschema:"why there is no value"`
	Opens      bool   `json:"opens,omitempty" jsonschema:"it has parts of its own"`
}

// PythonFrame is one running call of Python code.
type PythonFrame struct {
	Place
	User   bool  `json:"user,omitempty" jsonschema:"your own code, not a package's"`
	Locals []Var `json:"locals,omitempty"`
}

// PythonStack is the Python calls that led to native code.
type PythonStack struct {
	PythonFrames []PythonFrame `json:"python_frames,omitempty" jsonschema:"the Python calls that this thread is in, newest first"`
	PythonNote   string        `json:"python_note,omitempty"`
}
