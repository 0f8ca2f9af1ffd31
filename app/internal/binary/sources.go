package binary

import (
	"cmp"
	"context"
	"encoding/hex"
	"os"
	"path"
	"slices"
	"strings"
)

const (
	maxNames     = 100_000  // of one file's sources and split units
	maxNameBytes = 16 << 20 // of those together
)

// The fields of a line table's directories and files, in DWARF 5.
const (
	fieldPath      = 1
	fieldDirectory = 2
	fieldMD5       = 5
)

// Contents are the other files that debug info names.
type Contents struct {
	Sources []Source
	Splits  []Split
	Detours []string // folders that a source's path enters only to leave by "..", as a build folder beside the sources is
}

// Source is a source file, as the compiler knew it.
type Source struct {
	Path string // relative if the build hid its folder
	MD5  string // of its text in hexadecimal, if the compiler gave that
}

// Split is a unit whose debug info is in a .dwo file.
type Split struct {
	Path string
	ID   uint64
}

// ReadContents lists what a file's DWARF names. alt is the file of its AltLink, or nil.
// With an error, it returns what it had found by then.
func ReadContents(ctx context.Context, file, alt *os.File) (Contents, error) {
	r := reader{seen: map[Source]bool{}, tables: map[uint64]bool{}, detours: map[string]bool{}}
	read := func() error { return withImage(file, func(m *image) error { return r.readUnits(ctx, m) }) }
	var err error
	if alt == nil {
		err = read()
	} else {
		err = withImage(alt, func(m *image) error {
			r.altStrings = m.section(".debug_str")
			return read()
		})
	}
	return r.Contents, err
}

type reader struct {
	Contents
	lines, strings, lineStrings, stringOffsets, altStrings []byte

	seen      map[Source]bool
	detours   map[string]bool
	tables    map[uint64]bool // the offsets of the line tables that have been read
	nameBytes int
}

func (r *reader) readUnits(ctx context.Context, m *image) error {
	units, abbreviations := cursor{data: m.section(".debug_info")}, m.section(".debug_abbrev")
	r.lines, r.strings = m.section(".debug_line"), m.section(".debug_str")
	r.lineStrings, r.stringOffsets = m.section(".debug_line_str"), m.section(".debug_str_offsets")
	if m.err != nil {
		return m.err
	}
	var damage error // one bad unit does not spoil the others
	for len(units.data) > 0 {
		u, err := nextUnit(&units, abbreviations, false)
		if err == nil {
			err = r.readUnit(u)
		}
		if damage = cmp.Or(damage, err); r.isFull() {
			return ErrTooLarge
		} else if err := context.Cause(ctx); err != nil {
			return err
		}
	}
	return damage
}

func (r *reader) isFull() bool {
	return len(r.Sources)+len(r.Splits) > maxNames || r.nameBytes > maxNameBytes
}

func (r *reader) readUnit(u unit) error {
	directory := string(r.text(u, u.directory))
	if name := r.text(u, u.dwoName); len(name) > 0 && u.id != 0 {
		r.Splits = append(r.Splits, Split{resolve(directory, string(name)), u.id})
		r.nameBytes += len(directory) + len(name)
	}
	if u.lines.form == 0 || r.tables[u.lines.number] {
		return nil
	} else if len(r.tables) > 10*maxNames {
		return ErrTooLarge
	}
	r.tables[u.lines.number] = true
	return r.readLineTable(u, directory)
}

func (r *reader) text(u unit, v value) []byte {
	switch {
	case v.form == formStrp:
		return stringAt(r.strings, v.number)
	case v.form == formLineStrp:
		return stringAt(r.lineStrings, v.number)
	case v.form == formGNUStrpAlt || v.form == formStrpSup:
		return stringAt(r.altStrings, v.number)
	case v.form == formStrx || (formStrx1 <= v.form && v.form <= formStrx4):
		if c := cursorAt(r.stringOffsets, u.stringOffsets.number+v.number*u.offsetSize); len(c.data) > 0 {
			return stringAt(r.strings, c.fixed(u.offsetSize))
		}
	case v.form == formString:
		return v.data
	}
	return nil
}

func resolve(directory, name string) string {
	if path.IsAbs(name) {
		return path.Clean(name)
	}
	return path.Join(directory, name)
}

// entry is a directory or a file in the header of a line table.
type entry struct {
	name, md5 []byte
	directory uint64
}

func (r *reader) readLineTable(u unit, unitDirectory string) error {
	section := cursorAt(r.lines, u.lines.number)
	c, offsetSize := section.piece()
	e := encoding{version: c.fixed(2), offsetSize: offsetSize, addressSize: u.addressSize}
	if e.version >= 5 {
		c.take(2) // the sizes of an address and of a segment
	}
	c.data = c.take(c.fixed(offsetSize))
	if e.version >= 4 {
		c.take(1) // operations in an instruction
	}
	c.take(4)              // how the line program advances
	c.take(c.fixed(1) - 1) // the lengths of its opcodes
	var directories, files []entry
	if e.version >= 5 {
		directories, files = r.describedEntries(&c, u, e), r.describedEntries(&c, u, e)
	} else {
		directories, files = append([]entry{{}}, plainEntries(&c, false)...), plainEntries(&c, true)
	}
	if c.failed {
		return errDamaged
	}
	for _, file := range files {
		if file.directory >= uint64(len(directories)) || r.isFull() {
			return errDamaged
		}
		directory := string(directories[file.directory].name)
		if file.directory > 0 || e.version < 5 { // DWARF 5's first is the unit's own
			directory = asWritten(unitDirectory, directory)
		}
		r.add(resolve(directory, string(file.name)), file)
		r.addDetours(asWritten(directory, string(file.name)))
	}
	return nil
}

// asWritten is resolve that keeps each "..".
func asWritten(directory, name string) string {
	if path.IsAbs(name) || directory == "" {
		return name
	}
	return directory + "/" + name
}

func (r *reader) addDetours(name string) {
	for at := strings.LastIndex(name, "/../"); at > 0 && !r.isFull(); at = strings.LastIndex(name[:at+1], "/../") {
		if folder := path.Clean(name[:at]); !r.detours[folder] {
			r.detours[folder], r.Detours = true, append(r.Detours, folder)
			r.nameBytes += len(folder)
		}
	}
}

func (r *reader) add(name string, file entry) {
	// Compilers name what is no file: <built-in>, <autogenerated>, and Go's ?.
	if base := path.Base(name); len(file.name) == 0 || base == "?" || strings.HasSuffix(base, ">") {
		return
	}
	source := Source{Path: name}
	if slices.ContainsFunc(file.md5, func(b byte) bool { return b != 0 }) {
		source.MD5 = hex.EncodeToString(file.md5)
	}
	if !r.seen[source] {
		r.seen[source], r.Sources = true, append(r.Sources, source)
		r.nameBytes += len(name)
	}
}

// plainEntries reads a list of DWARF 4 or earlier.
func plainEntries(c *cursor, ofFiles bool) (entries []entry) {
	for name := c.text(); len(name) > 0; name = c.text() {
		next := entry{name: name}
		if ofFiles {
			next.directory, _, _ = c.varying(), c.varying(), c.varying()
		}
		if entries = append(entries, next); len(entries) > maxNames {
			c.fail()
		}
	}
	return entries
}

// describedEntries reads a list of DWARF 5, which starts by saying what its entries hold.
func (r *reader) describedEntries(c *cursor, u unit, e encoding) (entries []entry) {
	fields := make([]struct{ kind, form uint64 }, c.fixed(1))
	for i := range fields {
		fields[i].kind, fields[i].form = c.varying(), c.varying()
	}
	count := c.varying()
	if count > maxNames {
		c.fail()
	}
	for ; count > 0 && !c.failed; count-- {
		var next entry
		for _, field := range fields {
			switch v := e.read(c, field.form); {
			case field.kind == fieldPath:
				next.name = r.text(u, v)
			case field.kind == fieldDirectory:
				next.directory = v.number
			case field.kind == fieldMD5 && v.form == formData16:
				next.md5 = v.data
			}
		}
		entries = append(entries, next)
	}
	return entries
}
