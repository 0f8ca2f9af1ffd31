package binary

import (
	"debug/elf"
	"encoding/hex"
	"os"
)

const maxBuildID = 64

// Identity is what an ELF file's headers say of it. What they do not say is empty.
type Identity struct {
	Soname      string
	Interpreter string
	LoadAddress uint64 // the page that it asks to start at: 0 if it can go anywhere
	BuildID     string // in hexadecimal
	HasDWARF    bool

	DebugLink string // the name of its separate debug file
	DebugCRC  uint32 // of that file
	AltLink   string // the path of the debug file that it shares with others, as dwz makes
	AltID     string // that file's build id
}

// Identify reads a file's headers.
func Identify(file *os.File) (id Identity, err error) {
	err = withImage(file, func(m *image) error {
		id = Identity{Soname: m.soname(), BuildID: m.buildID(), HasDWARF: len(m.named(".debug_info")) > 0}
		id.Interpreter, id.LoadAddress = m.loading()
		if link := (cursor{data: m.plainSection(".gnu_debuglink")}); len(link.data) > 4 {
			id.DebugCRC, id.DebugLink = order.Uint32(link.data[len(link.data)-4:]), string(link.text())
		}
		link := cursor{data: m.plainSection(".gnu_debugaltlink")}
		id.AltLink = string(link.text())
		id.AltID = showID(link.data)
		return nil
	})
	return id, err
}

func showID(id []byte) string {
	if len(id) < 2 || len(id) > maxBuildID {
		return ""
	}
	return hex.EncodeToString(id)
}

func (m *image) loading() (interpreter string, address uint64) {
	first := true
	for _, segment := range m.segments {
		switch kind := elf.ProgType(segment.Type); {
		case kind == elf.PT_INTERP:
			interpreter = string(stringAt(m.data, segment.Off))
		case kind == elf.PT_LOAD && first:
			address, first = segment.Vaddr&^0xfff, false
		}
	}
	return interpreter, address
}

func (m *image) soname() string {
	for c := (cursor{data: m.plainSection(".dynamic")}); !c.failed; {
		switch tag, value := elf.DynTag(c.fixed(8)), c.fixed(8); tag {
		case elf.DT_SONAME:
			return string(stringAt(m.plainSection(".dynstr"), value))
		case elf.DT_NULL:
			return ""
		}
	}
	return ""
}

func (m *image) buildID() string {
	c := cursor{data: m.plainSection(".note.gnu.build-id")}
	nameSize, size, _ := c.fixed(4), c.fixed(4), c.fixed(4)
	c.take((nameSize + 3) &^ 3)
	return showID(c.take(size))
}
