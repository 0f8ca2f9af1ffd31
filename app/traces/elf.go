package traces

import (
	"os"

	"github.com/rrscope/rrscope/app/internal/binary"
)

// elfNames returns a file's SONAME and the path of its loader. Either may be empty.
func elfNames(file *os.File) (soname, interpreter string) {
	id, _ := binary.Identify(file) // any other file has no names
	return id.Soname, id.Interpreter
}
