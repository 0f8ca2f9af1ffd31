package binary

import "debug/dwarf"

// The kinds of unit that have more in their header, in DWARF 5.
const (
	unitType      = 2
	unitSkeleton  = 4
	unitSplit     = 5
	unitSplitType = 6
)

// What DWARF 4 has in place of DW_AT_dwo_name and the id in a unit's header.
const (
	attrGNUDwoName dwarf.Attr = 0x2130
	attrGNUDwoID   dwarf.Attr = 0x2131
)

// The forms of value that are not just a number of a fixed size.
const (
	formAddr          = 0x01
	formBlock2        = 0x03
	formBlock4        = 0x04
	formString        = 0x08
	formBlock         = 0x09
	formBlock1        = 0x0a
	formSdata         = 0x0d
	formStrp          = 0x0e
	formUdata         = 0x0f
	formRefAddr       = 0x10
	formRefUdata      = 0x15
	formSecOffset     = 0x17
	formExprloc       = 0x18
	formStrx          = 0x1a
	formAddrx         = 0x1b
	formStrpSup       = 0x1d
	formData16        = 0x1e
	formLineStrp      = 0x1f
	formImplicitConst = 0x21
	formLoclistx      = 0x22
	formRnglistx      = 0x23
	formStrx1         = 0x25
	formStrx4         = 0x28
	formGNUAddrIndex  = 0x1f01
	formGNUStrIndex   = 0x1f02
	formGNURefAlt     = 0x1f20
	formGNUStrpAlt    = 0x1f21
)

var fixedForms = map[uint64]uint64{
	0x0b: 1, 0x05: 2, 0x06: 4, 0x07: 8, // data
	0x0c: 1, 0x19: 0, // flags
	0x11: 1, 0x12: 2, 0x13: 4, 0x14: 8, 0x1c: 4, 0x20: 8, 0x24: 8, // references
	0x25: 1, 0x26: 2, 0x27: 3, 0x28: 4, // indices of strings
	0x29: 1, 0x2a: 2, 0x2b: 3, 0x2c: 4, // indices of addresses
	formImplicitConst: 0,
}

// encoding is what the size of a value depends on.
type encoding struct{ version, offsetSize, addressSize uint64 }

// value is an attribute of a unit, or a field of a line table's file.
type value struct {
	form   uint64
	number uint64
	data   []byte
}

func (e encoding) read(c *cursor, form uint64) value {
	v := value{form: form}
	switch form {
	case formString:
		v.data = c.text()
	case formData16:
		v.data = c.take(16)
	case formAddr:
		v.number = c.fixed(e.addressSize)
	case formStrp, formLineStrp, formStrpSup, formGNUStrpAlt, formSecOffset, formRefAddr, formGNURefAlt:
		v.number = c.fixed(e.offsetSize)
	case formUdata, formRefUdata, formStrx, formAddrx, formLoclistx, formRnglistx, formGNUAddrIndex, formGNUStrIndex:
		v.number = c.varying()
	case formSdata:
		c.skipVarying()
	case formBlock, formExprloc:
		c.take(c.varying())
	case formBlock1:
		c.take(c.fixed(1))
	case formBlock2:
		c.take(c.fixed(2))
	case formBlock4:
		c.take(c.fixed(4))
	default:
		size, known := fixedForms[form]
		if !known {
			c.fail()
		}
		v.number = c.fixed(size)
	}
	return v
}

// unit is the header and the first entry of a unit of debug info.
type unit struct {
	encoding
	whole  []byte
	isType bool
	id     uint64 // of a split unit or its skeleton, or the signature of a type

	lines, directory, dwoName, stringOffsets value
}

// nextUnit reads a unit of .debug_info or, with ofTypes, of DWARF 4's .debug_types.
func nextUnit(units *cursor, abbreviations []byte, ofTypes bool) (u unit, err error) {
	start := units.data
	c, offsetSize := units.piece()
	u.whole, u.offsetSize, u.version, u.isType = start[:len(start)-len(units.data)], offsetSize, c.fixed(2), ofTypes
	var kind, table uint64
	if u.version >= 5 {
		kind, u.addressSize, table = c.fixed(1), c.fixed(1), c.fixed(offsetSize)
		u.isType = kind == unitType || kind == unitSplitType
	} else {
		table, u.addressSize = c.fixed(offsetSize), c.fixed(1)
	}
	if u.isType || kind == unitSkeleton || kind == unitSplit {
		u.id = c.fixed(8)
	}
	if !u.isType {
		u.readRoot(&c, cursorAt(abbreviations, table))
	}
	if c.failed || u.version < 2 || u.version > 5 {
		return u, errDamaged
	}
	return u, nil
}

func (u *unit) readRoot(c *cursor, table cursor) {
	code := c.varying()
	if code == 0 {
		return
	}
	for !table.failed {
		wanted := table.varying() == code
		table.varying() // the tag
		table.take(1)   // whether it has children
		for attr, form := table.varying(), table.varying(); attr != 0; attr, form = table.varying(), table.varying() {
			if form == formImplicitConst {
				table.skipVarying()
			}
			if wanted {
				u.note(dwarf.Attr(attr), u.read(c, form))
			}
		}
		if wanted && !table.failed {
			return
		}
	}
	c.fail()
}

func (u *unit) note(attr dwarf.Attr, v value) {
	switch attr {
	case dwarf.AttrStmtList:
		u.lines = v
	case dwarf.AttrCompDir:
		u.directory = v
	case dwarf.AttrDwoName, attrGNUDwoName:
		u.dwoName = v
	case dwarf.AttrStrOffsetsBase:
		u.stringOffsets = v
	case attrGNUDwoID:
		u.id = v.number
	}
}
