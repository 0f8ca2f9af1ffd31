package traces

import (
	"os"

	"github.com/rrscope/rrscope/app/rrtrace"
)

// OpenMapped opens the file that a replay reads for a mapping.
func (t *Trace) OpenMapped(mapping rrtrace.Mapping) (*os.File, error) {
	file, err := t.openMapped(mapping.File)
	if err != nil {
		return nil, t.unreadable(err)
	}
	return file, nil
}
