package rr

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"slices"

	"github.com/rrscope/rrscope/app/moment"
	"github.com/rrscope/rrscope/app/rsp"
)

// What a moment's digest covers, beside the registers. These are part of the
// stored format: a change makes every stored moment fail to restore.
const (
	digestStack    = 1024    // bytes at the stack pointer
	digestFrame    = 16      // bytes at the frame pointer: the return address of a large frame
	digestMaxFrame = 1 << 20 // further from the stack pointer than this, rbp is no frame pointer
)

// redZone is where a leaf function keeps its variables, below the stack pointer.
const redZone = 128

// Position is the stopped thread's moment and registers.
type Position struct {
	moment.Moment
	Regs rsp.Registers

	instant  instant
	stack    []byte // the memory around the stack pointer, from the start of the red zone
	repeated int    // the length of the instruction, if it is a repeated string instruction
}

// AfterSyscall reports whether the thread is in, or just back from, a system call.
func (p Position) AfterSyscall() bool { return p.Digest == 0 }

func (e *engine) Registers() (rsp.Registers, error) {
	packet, err := e.registerPacket()
	if err != nil {
		return rsp.Registers{}, err
	}
	return rsp.ParseRegisters(packet)
}

func (e *engine) registerPacket() (string, error) {
	if e.registers == "" {
		replies, err := e.client.On(e.stop.Tid, "g")
		if err != nil {
			return "", err
		}
		e.registers = rsp.WithoutResumeFlag(replies[0])
	}
	return e.registers, nil
}

func (e *engine) Read(address uint64, size int) ([]byte, error) {
	if err := e.landToRead(address, size); err != nil {
		return nil, err
	}
	return e.client.Read(e.stop.Tid, address, size)
}

// OnStack returns memory near the stack pointer, if it has been fetched for the digest.
func (p Position) OnStack(address uint64, size int) ([]byte, bool) {
	offset := address - (p.Regs[rsp.RSP] - redZone)
	if size < 1 || offset >= uint64(max(0, len(p.stack)-size+1)) {
		return nil, false
	}
	return p.stack[offset:][:size], true
}

// around returns the packets that read the memory which a position depends on.
func around(regs rsp.Registers) []string {
	sp := regs[rsp.RSP]
	packets := []string{rsp.ReadPacket(regs[rsp.RIP]-SyscallSize, SyscallSize+3), rsp.ReadPacket(sp-redZone, redZone+digestStack)}
	if distance := regs[rsp.RBP] - sp; distance > digestStack-digestFrame && distance < digestMaxFrame {
		packets = append(packets, rsp.ReadPacket(regs[rsp.RBP], digestFrame))
	}
	return packets
}

// survey returns the registers, and the replies to `when`, `when-ticks`, restPacket and around. A scan
// tends to stop at one place again and again, so guessing that saves it a round trip.
func (e *engine) survey() (regs rsp.Registers, replies []string, err error) {
	tid := e.stop.Tid
	clock := []string{rsp.CommandPacket("when", tid), rsp.CommandPacket("when-ticks", tid), restPacket}
	guessed := e.registers == "" && e.stop.Breakpoint && e.lastAround != nil
	if guessed {
		if replies, err = e.client.On(tid, slices.Concat([]string{"g"}, clock, e.lastAround)...); err != nil {
			return regs, nil, err
		}
		e.registers, replies = rsp.WithoutResumeFlag(replies[0]), replies[1:]
	}
	if regs, err = e.Registers(); err != nil {
		return regs, nil, err
	}
	if needed := around(regs); !guessed || !slices.Equal(needed, e.lastAround) {
		e.lastAround = needed
		replies, err = e.client.On(tid, append(clock, needed...)...)
	}
	return regs, replies, err
}

func (e *engine) Here() (Position, error) {
	if err := e.land(); err != nil {
		return Position{}, err
	} else if e.here != nil {
		return *e.here, nil
	}
	regs, replies, err := e.survey()
	if err != nil {
		return Position{}, err
	}
	tid, pc := e.stop.Tid, regs[rsp.RIP]
	here := Position{Regs: regs, stack: rsp.ParseMemory(replies[4])}
	here.Moment = moment.Moment{Trace: moment.Tag(e.target.Trace.ID), Tid: tid, PC: pc, End: e.stop.End}
	if here.Event, err = rsp.ParseNumber(replies[0]); err != nil {
		return Position{}, err
	}
	if here.Ticks, err = rsp.ParseNumber(replies[1]); err != nil {
		return Position{}, err
	}
	code := rsp.ParseMemory(replies[3])
	// rr's fake return from a system call sets rcx to -1, which tells it from bytes that only look like one.
	if !bytes.HasPrefix(code, SyscallInstruction) || regs[rsp.RCX] != 1<<64-1 {
		here.Digest = digest(regs, here.stack[min(len(here.stack), redZone):], replies[5:])
	}
	if here.repeated = repeatedLength(code[min(len(code), SyscallSize):]); here.repeated > 0 && here.Digest != 0 {
		here.Cursor = regs[rsp.RDI]
	}
	if e.log != nil {
		here.instant = instantAt(rsp.ParseMemory(replies[2]), regs)
		here.Clock = here.instant.clock
	}
	e.here = &here
	return here, nil
}

func digest(regs rsp.Registers, stack []byte, frame []string) uint32 {
	var data []byte
	for _, value := range regs {
		data = binary.LittleEndian.AppendUint64(data, value)
	}
	data = append(data, stack...)
	for _, reply := range frame {
		data = append(data, rsp.ParseMemory(reply)...)
	}
	return max(crc32.ChecksumIEEE(data), 1)
}

// repeatedLength returns the length of `rep movs` or its like at the start of code, or 0.
func repeatedLength(code []byte) int {
	if len(code) < 2 || code[0]&0xfe != 0xf2 {
		return 0
	}
	opcode := 1
	if code[1] == 0x48 && len(code) > 2 {
		opcode = 2
	}
	if op := code[opcode]; 0xa4 <= op && op <= 0xaf && op&0xfe != 0xa8 {
		return opcode + 1
	}
	return 0
}
