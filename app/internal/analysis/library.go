package analysis

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"github.com/rrscope/rrscope/app/replay"
	"github.com/rrscope/rrscope/app/rsp"
	"github.com/rrscope/rrscope/app/traces"
	"github.com/rrscope/rrscope/app/view"
	"github.com/rrscope/rrscope/app/x86"
)

// StartupStack is how far above the first stack pointer the arguments and environment can reach.
const StartupStack = 1 << 23

// Inside reports whether the user's line is in a call of one of the library functions.
func Inside(frames replay.Frames, names ...string) bool {
	return slices.ContainsFunc(frames, func(f replay.Frame) bool {
		name := ShortName(f.Function)
		for _, prefix := range []string{"__GI_", "__libc_", "__interceptor_", "_int_"} {
			name = strings.TrimPrefix(name, prefix)
		}
		return !f.User && slices.Contains(names, name)
	})
}

func InFree(frames replay.Frames) bool {
	return Inside(frames, "free", "cfree", "operator delete", "operator delete[]")
}

func InMalloc(frames replay.Frames) bool {
	return Inside(frames, "malloc", "calloc", "realloc", "memalign", "aligned_alloc", "posix_memalign", "operator new", "operator new[]")
}

func Quote(site view.Site) string {
	if site.Source == "" {
		return site.String()
	}
	return fmt.Sprintf("%s (`%s`)", site.Place, view.Shorten(site.Source, 160))
}

// MaskOf marks the bits of a bit-field within its bytes.
func MaskOf(part replay.Part) []byte {
	mask := make([]byte, part.Size)
	for bit := part.FirstBit; bit < part.FirstBit+part.Bits; bit++ {
		mask[bit/8] |= 1 << (bit % 8)
	}
	return mask
}

func SameBits(a, b, mask []byte) bool {
	for i := range min(len(a), len(b), len(mask)) {
		if (a[i]^b[i])&mask[i] != 0 {
			return false
		}
	}
	return true
}

func CutOff(trace *traces.Trace, p *traces.Process) bool {
	return trace.TimedOut && p.End >= trace.CutOffEvent
}

const (
	NullPage = 4096
	// StackReach is how close to the stack pointer an address must be to count as on the stack.
	StackReach = 1 << 16
)

// BytesOf returns the part of a general register that a location names.
func BytesOf(regs rsp.Registers, l x86.Location) uint64 {
	return regs[l.Register] >> (8 * l.Start) & (1<<(8*l.Size) - 1)
}

// Contents returns the bytes in memory, in a general register or at the start of a vector register.
func (r *Probe) Contents(l x86.Location, m x86.Machine) (raw []byte, err error) {
	var number uint64
	switch l.Kind {
	case x86.Memory:
		return r.Read(l.Start, l.Size)
	case x86.General:
		number = BytesOf(m.Regs, l)
	default:
		number, err = r.RegisterValue("$" + l.Name())
	}
	return binary.LittleEndian.AppendUint64(nil, number)[:min(l.Size, 8)], err
}

func IsGo(file string) bool { return strings.HasSuffix(file, ".go") }

// MaxHitValue bounds the text of a value in a row.
const MaxHitValue = 300
