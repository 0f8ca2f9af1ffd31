package compare

import (
	"bytes"
	"context"
	"slices"
	"strings"

	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/internal/analysis"
	"github.com/rrscope/rrscope/app/rsp"
	"github.com/rrscope/rrscope/app/traces"
	"github.com/rrscope/rrscope/app/x86"
)

// This file finds wrong output in the memory that it was written from.

// printed is the part of some text that one system call wrote.
type printed struct {
	traces.Write
	start, end int // within its data
	again      bool
}

// findText returns where a text was first printed, or nil for an empty one. Of one that was written in parts, it takes the longest.
func findText(ctx context.Context, s *analysis.Desk, trace *traces.Trace, text string) (found *printed, _ error) {
	if text = strings.ReplaceAll(text, "\r\n", "\n"); text == "" {
		return nil, nil
	}
	recent := map[string][]traces.Write{} // by stream: as many as the text can span
	for w, err := range s.Traces.Writes(ctx, trace) {
		if err != nil {
			return nil, err
		}
		writes, joined := append(recent[w.Stream], w), []byte(nil)
		for _, each := range writes {
			joined = append(joined, each.Data...)
		}
		from := max(0, len(joined)-len(w.Data)-len(text)+1)
		if at := bytes.Index(joined[from:], []byte(text)); at >= 0 && found != nil {
			found.again = true
			break
		} else if at >= 0 {
			found = longestPart(writes, from+at, from+at+len(text))
			found.again = bytes.Count(joined[from:], []byte(text)) > 1
		}
		for size := len(joined); size-len(writes[0].Data) >= len(text); writes = writes[1:] {
			size -= len(writes[0].Data)
		}
		recent[w.Stream] = writes
	}
	if found == nil {
		return nil, fault.New(fault.NotFound, "%s never printed %.200q.", trace.Name, text).Then("Copy a part of one line from output.")
	}
	return found, nil
}

func longestPart(writes []traces.Write, start, end int) *printed {
	best := &printed{}
	for _, w := range writes {
		if from, to := max(0, start), min(len(w.Data), end); to-from > best.end-best.start {
			best = &printed{Write: w, start: from, end: to}
		}
		start, end = start-len(w.Data), end-len(w.Data)
	}
	return best
}

// memory returns where the text is, just after the write or writev that printed it. It returns none if it cannot tell.
func (p *printed) memory(r *analysis.Probe) (found []x86.Location, err error) {
	const maxVectors, vectorSize = 1024, 16
	regs, err := r.Registers()
	if err != nil {
		return nil, err
	}
	plain := x86.Location{Kind: x86.Memory, Start: regs[rsp.RSI] + uint64(p.start), Size: p.end - p.start}
	if raw, err := r.Read(plain.Start, plain.Size); err != nil || bytes.Equal(raw, p.Data[p.start:p.end]) {
		return []x86.Location{plain}, err
	}
	vectors, err := r.Read(regs[rsp.RSI], int(min(regs[rsp.RDX], maxVectors))*vectorSize)
	offset := 0
	for vector := range slices.Chunk(vectors[:len(vectors)/vectorSize*vectorSize], vectorSize) {
		base, size := analysis.LittleEndian(vector), int(min(analysis.LittleEndian(vector[8:]), uint64(len(p.Data))))
		if from, to := max(p.start, offset), min(p.end, offset+size); from < to {
			part := x86.Location{Kind: x86.Memory, Start: base + uint64(from-offset), Size: to - from}
			if raw, err := r.Read(part.Start, part.Size); err != nil || !bytes.Equal(raw, p.Data[from:to]) {
				return nil, err
			}
			found = append(found, part)
		}
		offset += size
	}
	return found, err
}
