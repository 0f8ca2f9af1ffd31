package runners

import (
	"path/filepath"
	"strings"
)

// PanickedAsDocumented spots a documentation test that is marked should_panic. Its program just panics,
// and rustdoc, which knows better, repeats the output only of the tests that failed.
func PanickedAsDocumented(program, itsOutput, cargosOutput string) bool {
	_, report, panicked := strings.Cut(itsOutput, " panicked at ")
	report, _, _ = strings.Cut(report, "\nnote: ")
	return filepath.Base(program) == "rust_out" && panicked &&
		strings.Contains(cargosOutput, "test result: ") && !strings.Contains(cargosOutput, strings.TrimSpace(report))
}
