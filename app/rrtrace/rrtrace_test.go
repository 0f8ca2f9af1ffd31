package rrtrace

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rrscope/rrscope/app/testkit"
)

// recordSample returns a trace's folder and rr's own dump of it.
func recordSample(t testing.TB) (dir, dump string) {
	cfg := testkit.Config(t)
	// The long argument makes a message of several segments.
	testkit.Run(t, cfg.Workspace, "env", "LD_PRELOAD="+cfg.Softticks, "rr", "-A", "skylake", "record", "-n", "-o", "trace",
		"sh", "-c", "(exec sh -c 'kill -ABRT $$'); exit 0", strings.Repeat("long", 20_000), "last")
	return filepath.Join(cfg.Workspace, "trace"), testkit.Run(t, cfg.Workspace, "rr", "dump", "-p", "trace")
}

func collect[T any](t *testing.T, items func(func(T, error) bool)) (all []T) {
	t.Helper()
	for item, err := range items {
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, item)
	}
	return all
}

func TestTheReaderAgreesWithRR(t *testing.T) {
	dir, dump := recordSample(t)
	frames := collect(t, Frames(dir))
	dumped := strings.Split(dump, "  real_time:")[1:]
	if len(frames) != len(dumped) {
		t.Fatalf("%d frames, and rr has %d", len(frames), len(dumped))
	}
	for i, frame := range frames {
		want := []string{fmt.Sprintf("global_time:%d,", frame.Event), fmt.Sprintf("tid:%d, ticks:%d\n", frame.Tid, frame.Ticks)}
		if frame.HasRegs {
			want = append(want, fmt.Sprintf("rip:0x%x ", frame.Regs.PC), fmt.Sprintf("rsp:0x%x ", frame.Regs.SP),
				fmt.Sprintf("rdi:0x%x ", frame.Regs.Args[0]), fmt.Sprintf("r10:0x%x ", frame.Regs.Args[3]), fmt.Sprintf("rax:0x%x ", uint64(frame.Regs.Result)))
		}
		if frame.Kind == Syscall && frame.Syscall < 1000 && !strings.Contains(dumped[i], "restart_syscall") {
			name := strings.TrimPrefix(SyscallName(frame.Syscall), "new") // rr calls newfstatat fstatat
			want = append(want, fmt.Sprintf("SYSCALL: %s' (state:%s", name, map[State]string{Entering: "ENTERING", Exiting: "EXITING"}[frame.State]))
		}
		if frame.Kind == SignalDelivery && frame.Signal.Fatal {
			want = append(want, "SIGNAL_DELIVERY: SIGABRT")
		}
		for _, part := range want {
			if !strings.Contains(dumped[i], part) {
				t.Fatalf("no %q in rr's %s", part, dumped[i])
			}
		}
	}
	if !slices.ContainsFunc(frames, func(f Frame) bool { return f.Signal.Fatal && f.Signal.SenderPid == f.Tid }) {
		t.Error("no frame has the fatal signal and its sender")
	}
	var starts, dumpedStarts []string
	for _, mapping := range collect(t, Mappings(dir)) {
		write, share := map[bool]string{true: "w", false: "-"}[mapping.Writable], map[bool]string{true: "s", false: "p"}[mapping.Shared]
		starts = append(starts, fmt.Sprintf("%#x %s%s %d %d", mapping.Start, write, share, mapping.Device, mapping.Inode))
	}
	for _, match := range regexp.MustCompile(`map_file:.*? addr:(\w+).*? prot_flags:".(.).(.)".*? device:(\d+), inode:(\d+)`).FindAllStringSubmatch(dump, -1) {
		dumpedStarts = append(dumpedStarts, fmt.Sprintf("%s %s%s %s %s", match[1], match[2], match[3], match[4], match[5]))
	}
	if !slices.Equal(starts, dumpedStarts) {
		t.Errorf("mappings at %v, and rr has %v", starts, dumpedStarts)
	}
	if exec := collect(t, Tasks(dir))[0]; exec.Kind != TaskExec || len(exec.Args) != 5 || len(exec.Args[3]) != 80_000 || exec.Args[4] != "last" {
		t.Errorf("the first task event has %d arguments", len(exec.Args))
	}
	header, err := ReadHeader(dir)
	cpuinfo, _ := os.ReadFile("/proc/cpuinfo")
	if err != nil || !header.OK || !header.X8664 || header.Chaos || len(header.UUID) != 32 || header.BindToCPU < 0 ||
		header.ForwardCompatibility != ForwardCompatibility || header.CPU == "" || !bytes.Contains(cpuinfo, []byte(header.CPU)) {
		t.Errorf("%+v, %v", header, err)
	}
}

func plainStream(t testing.TB, dir, name string) []byte {
	file, err := OpenFile(dir, name)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = file.Close() }()
	plain, err := io.ReadAll(&blocks{file: file})
	if err != nil {
		t.Fatal(err)
	}
	return plain
}

// decodeAll reads packed messages in every way that a real one is read.
func decodeAll(packed []byte) (messages int) {
	in := bufio.NewReader(bytes.NewReader(packed))
	for m := new(message); m.read(in) == nil; messages++ {
		decodeFrame(1, m.root())
		m.root().pointer(1).strings()
		for r := range m.root().pointer(0).records() {
			r.uint64(8)
		}
		m.root().pointer(3).int32s()
		brand(m.root().pointer(1).data())
	}
	return messages
}

func TestDamageIsAnErrorAndNeverAPanic(t *testing.T) {
	dir, _ := recordSample(t)
	random := rand.New(rand.NewPCG(1, 2))
	for _, name := range []string{"events", "tasks", "mmaps"} {
		plain := plainStream(t, dir, name)
		plain = plain[:min(len(plain), 4000)]
		for range 2000 {
			damaged := slices.Clone(plain)
			damaged[random.IntN(len(damaged))] = byte(random.Uint32())
			decodeAll(damaged)
		}
	}
	path := filepath.Join(dir, "events")
	whole, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	for _, size := range []int{3, blockHeaderSize, len(whole) / 2, len(whole) - 20} {
		if err := errors.Join(os.Remove(path), os.WriteFile(path, whole[:size], 0o600)); err != nil {
			t.Fatal(err)
		}
		var last error
		for _, last = range Frames(dir) {
		}
		if !errors.Is(last, io.ErrUnexpectedEOF) || !errors.Is(CheckStreams(dir), io.ErrUnexpectedEOF) {
			t.Errorf("cut to %d bytes: %v", size, last)
		}
	}
}

func FuzzMessages(f *testing.F) {
	f.Add([]byte{0x10, 0x03, 0x50, 0x01, 0x01, 0x01, 0x2a, 0x01, 0x02})
	f.Fuzz(func(t *testing.T, packed []byte) {
		if messages := decodeAll(packed); messages > len(packed) {
			t.Errorf("%d messages in %d bytes", messages, len(packed))
		}
	})
}

func BenchmarkFrames(b *testing.B) {
	dir, _ := recordSample(b)
	count := 0
	for b.Loop() {
		for range Frames(dir) {
			count++
		}
	}
	b.ReportMetric(float64(count)/b.Elapsed().Seconds(), "frames/s")
}
