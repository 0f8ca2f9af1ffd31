package binary

import (
	"bytes"
	"context"
	"debug/elf"
	"encoding/binary"
	"errors"
	"io"
	"math/bits"
	"os"
	"slices"
)

// MaxPackage is the most debug info that a Package holds, in bytes.
const MaxPackage = 256 << 20

// ErrOtherBuild is the error for a .dwo file that does not hold the unit that was asked for.
var ErrOtherBuild = errors.New("it is from another build")

var errMixed = errors.New("it mixes split DWARF 4 and 5")

const (
	infoSection    = ".debug_info.dwo"
	typesSection   = ".debug_types.dwo"
	abbrevSection  = ".debug_abbrev.dwo"
	offsetsSection = ".debug_str_offsets.dwo"
	stringsSection = ".debug_str.dwo"
)

// columns has the sections that a package's index points into, by DWARF version. A section's number is its place from 1.
var columns = map[uint64][]string{
	4: {infoSection, typesSection, abbrevSection, ".debug_line.dwo", ".debug_loc.dwo", offsetsSection, ".debug_macinfo.dwo", ".debug_macro.dwo"},
	5: {infoSection, "", abbrevSection, ".debug_line.dwo", ".debug_loclists.dwo", offsetsSection, ".debug_macro.dwo", ".debug_rnglists.dwo"},
}

const (
	firstSharedColumn = 2   // from here on, all the units of a .dwo file share their part
	maxProbes         = 100 // ids are hashes, and collide this often only if they were made to
)

// Package joins .dwo files into a .dwp file (DWARF 5, section 7.3.5). gdb looks for a .dwo
// file where it was built before anywhere else, but prefers a package to both.
type Package struct {
	version      uint64
	sections     map[string][]byte
	size         int
	units, types index
}

type part struct{ offset, size uint32 }

// index says where each unit's parts of the sections are.
type index struct {
	ids   []uint64
	rows  [][8]part
	known map[uint64]bool
}

// IsEmpty reports whether no unit has been added.
func (p *Package) IsEmpty() bool { return len(p.units.ids) == 0 }

// Add adds a .dwo file, which must hold the unit with this id.
func (p *Package) Add(ctx context.Context, file *os.File, id uint64) error {
	if p.units.known[id] {
		return nil
	}
	return withImage(file, func(m *image) error {
		units, err := splitUnits(ctx, m)
		if err != nil {
			return err
		}
		at := slices.IndexFunc(units, func(u unit) bool { return u.id == id && !u.isType })
		if at < 0 {
			return ErrOtherBuild
		}
		if p.sections == nil {
			p.version, p.sections = max(units[at].version, 4), map[string][]byte{}
		} else if p.version != max(units[at].version, 4) {
			return errMixed
		}
		return p.addUnits(m, units, units[at].offsetSize)
	})
}

func splitUnits(ctx context.Context, m *image) (units []unit, err error) {
	abbreviations := m.section(abbrevSection)
	for _, name := range []string{infoSection, typesSection} {
		for _, s := range m.named(name) {
			for c := (cursor{data: m.contents(s)}); len(c.data) > 0; {
				u, err := nextUnit(&c, abbreviations, name == typesSection)
				if err = errors.Join(err, context.Cause(ctx)); err != nil {
					return nil, err
				}
				if units = append(units, u); len(units) > maxNames {
					return nil, ErrTooLarge
				}
			}
		}
	}
	return units, m.err
}

func (p *Package) addUnits(m *image, units []unit, offsetSize uint64) error {
	var shared [8]part
	names := columns[p.version]
	strings := p.extend(stringsSection, m.section(stringsSection))
	for column := firstSharedColumn; column < len(names); column++ {
		shared[column] = p.extend(names[column], m.section(names[column]))
		if names[column] == offsetsSection {
			p.moveStrings(p.sections[offsetsSection][shared[column].offset:], uint64(strings.offset), offsetSize)
		}
	}
	for _, u := range units {
		row, x, column := shared, &p.units, 0
		if u.isType {
			x = &p.types
		}
		if u.isType && p.version < 5 {
			column = 1
		}
		if !x.known[u.id] {
			row[column] = p.extend(names[column], u.whole)
			x.add(u.id, row)
		}
	}
	if p.size > MaxPackage || len(p.units.ids)+len(p.types.ids) > 10*maxNames {
		return ErrTooLarge
	}
	return m.err
}

func (p *Package) extend(name string, data []byte) part {
	added := part{offset: uint32(len(p.sections[name]))}
	if p.size += len(data); p.size <= MaxPackage {
		p.sections[name], added.size = append(p.sections[name], data...), uint32(len(data))
	}
	return added
}

// moveStrings corrects a file's table of string offsets for where its strings now start.
func (p *Package) moveStrings(offsets []byte, by, offsetSize uint64) {
	c := cursor{data: offsets}
	if p.version >= 5 {
		c.take(2 * offsetSize) // the table's header
	}
	for slot := c.take(offsetSize); slot != nil; slot = c.take(offsetSize) {
		order.PutUint32(slot, order.Uint32(slot)+uint32(by)) // no package reaches the upper half of a wide one
	}
}

func (x *index) add(id uint64, row [8]part) {
	if x.known == nil {
		x.known = map[uint64]bool{}
	}
	x.known[id], x.ids, x.rows = true, append(x.ids, id), append(x.rows, row)
}

// encode writes the index: a hash table of ids, and the offsets and sizes of each one's parts.
func (x *index) encode(dwarfVersion uint64) []byte {
	var used []uint32
	for column := range uint32(8) {
		if slices.ContainsFunc(x.rows, func(row [8]part) bool { return row[column].size > 0 }) {
			used = append(used, column+1)
		}
	}
	mask := uint64(1)<<bits.Len(uint(2*len(x.ids))) - 1
	ids, rows := make([]uint64, mask+1), make([]uint32, mask+1)
	var offsets, sizes []uint32
	for i, id := range x.ids {
		slot := id & mask
		for tries := 0; rows[slot] != 0 && tries < maxProbes; tries++ {
			slot = (slot + (id>>32&mask | 1)) & mask
		}
		ids[slot], rows[slot] = id, uint32(i+1)
		for _, number := range used {
			offsets, sizes = append(offsets, x.rows[i][number-1].offset), append(sizes, x.rows[i][number-1].size)
		}
	}
	version := map[uint64]uint32{4: 2, 5: 5}[dwarfVersion]
	header := encode([]uint32{version, uint32(len(used)), uint32(len(x.ids)), uint32(mask + 1)})
	return slices.Concat(header, encode(ids), encode(slices.Concat(rows, used, offsets, sizes)))
}

func encode[T any](value T) []byte {
	encoded, _ := binary.Append(nil, order, value) // only numbers of a fixed size
	return encoded
}

// Reader returns the package as an ELF file, and its size.
func (p *Package) Reader() (io.Reader, int64) {
	headerSize := uint64(binary.Size(elf.Header64{}))
	headers, names, end := []elf.Section64{{}}, []byte("\x00.shstrtab\x00"), headerSize
	var body []io.Reader
	place := func(header elf.Section64, data []byte) {
		header.Off, header.Size, header.Addralign = end, uint64(len(data)), 1
		headers, body, end = append(headers, header), append(body, bytes.NewReader(data)), end+header.Size
	}
	add := func(name string, data []byte) {
		if len(data) > 0 {
			place(elf.Section64{Name: uint32(len(names)), Type: uint32(elf.SHT_PROGBITS)}, data)
			names = append(names, name+"\x00"...)
		}
	}
	for _, name := range append([]string{stringsSection}, columns[p.version]...) {
		add(name, p.sections[name])
	}
	add(".debug_cu_index", p.units.encode(p.version))
	if len(p.types.ids) > 0 {
		add(".debug_tu_index", p.types.encode(p.version))
	}
	place(elf.Section64{Name: 1, Type: uint32(elf.SHT_STRTAB)}, names)
	header := elf.Header64{
		Type: uint16(elf.ET_REL), Machine: uint16(elf.EM_X86_64), Version: 1, Shoff: end, Ehsize: uint16(headerSize),
		Shentsize: uint16(binary.Size(elf.Section64{})), Shnum: uint16(len(headers)), Shstrndx: uint16(len(headers) - 1),
	}
	copy(header.Ident[:], elf.ELFMAG+"\x02\x01\x01")
	table := encode(headers)
	return io.MultiReader(bytes.NewReader(encode(header)), io.MultiReader(body...), bytes.NewReader(table)), int64(end) + int64(len(table))
}

// PackageHolds reports whether a .dwp file has every one of the units.
func PackageHolds(file *os.File, splits []Split) bool {
	missing := map[uint64]bool{}
	for _, split := range splits {
		missing[split.ID] = true
	}
	err := withImage(file, func(m *image) error {
		c := cursorAt(m.section(".debug_cu_index"), 12)
		for slots := c.fixed(4); slots > 0 && !c.failed; slots-- {
			delete(missing, c.fixed(8))
		}
		return nil
	})
	return err == nil && len(missing) == 0
}
