package tests

import (
	"bufio"
	"encoding/hex"
	"fmt"
	"net"
	"regexp"
	"strings"
	"syscall"
	"testing"
)

// remote speaks gdb's remote protocol to rr, so that gdb's own cost is left out.
type remote struct {
	b      *testing.B
	conn   net.Conn
	in     *bufio.Reader
	symbol map[string]string
}

// ask sends the requests at once, as the service does, and returns the last reply.
func (r *remote) ask(requests ...string) string {
	var packets []byte
	for _, request := range requests {
		var sum byte
		for _, c := range []byte(request) {
			sum += c
		}
		packets = fmt.Appendf(packets, "$%s#%02x", request, sum)
	}
	_, err := r.conn.Write(packets)
	var reply string
	for i := 0; err == nil && i < len(requests); i++ {
		if i > 0 && r.in.Buffered() <= len("00") {
			r.acknowledge()
		}
		reply, err = r.in.ReadString('#')
	}
	if err != nil {
		r.b.Fatalf("%v: %v", requests, err)
	}
	return strings.TrimSuffix(reply[strings.IndexByte(reply, '$')+1:], "#")
}

// rr leaves Nagle's algorithm on, so its second reply waits for an ACK of the first.
func (r *remote) acknowledge() {
	raw, err := r.conn.(*net.TCPConn).SyscallConn()
	if err == nil {
		err = raw.Control(func(fd uintptr) {
			_ = syscall.SetsockoptInt(int(fd), syscall.IPPROTO_TCP, syscall.TCP_QUICKACK, 1) // a failure shows in the figure
		})
	}
	if err != nil {
		r.b.Fatal(err)
	}
}

func (r *remote) resume(requests ...string) {
	if reply := r.ask(requests...); !strings.HasPrefix(reply, "T05") {
		r.b.Fatalf("%v: %q", requests, reply)
	}
}

// atFirstPosting replays a long ledger up to its first call of post.
func atFirstPosting(b *testing.B) *remote {
	program := compile(b, "ledger", "-O0", "-no-pie", "-DPOSTINGS=10000000")
	r := &remote{b: b, symbol: map[string]string{}}
	for line := range strings.Lines(mustRun(b, "nm", "--defined-only", program).stdout) {
		fields := strings.Fields(line)
		r.symbol[fields[2]] = fields[0]
	}
	server := command(b, rr(b, "replay", "-q", "-s", "0", record(b, program).trace)...)
	stderr, err := server.StderrPipe()
	if err != nil {
		b.Fatal(err)
	}
	if err := server.Start(); err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { _ = server.Wait() }) // the context's end kills it
	address := regexp.MustCompile(`127\.0\.0\.1:\d+`)
	lines := bufio.NewScanner(stderr)
	for lines.Scan() && !address.MatchString(lines.Text()) {
	}
	if r.conn, err = net.Dial("tcp", address.FindString(lines.Text())); err != nil {
		b.Fatal(err)
	}
	r.in = bufio.NewReader(r.conn)
	r.ask("QStartNoAckMode")
	r.ask("Z0," + r.symbol["post"] + ",1")
	r.resume("vCont;c")
	r.ask("z0," + r.symbol["post"] + ",1")
	return r
}

// perSecond times whole batches, so that -benchtime 1x gives a usable figure.
func perSecond(b *testing.B, batch int, operation func()) {
	for b.Loop() {
		for range batch {
			operation()
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(b.N*batch)/b.Elapsed().Seconds(), "ops/s")
}

func benchmarkBreakpoint(b *testing.B, kind string) {
	r := atFirstPosting(b)
	place := kind + "," + r.symbol["post"] + ",1"
	r.ask("Z" + place)
	perSecond(b, 2000, func() {
		r.resume("z"+place, "vCont;s")
		r.resume("Z"+place, "vCont;c")
		r.ask("g", "m"+r.symbol["balance"]+",8")
	})
}

func BenchmarkBreakpointHit(b *testing.B)         { benchmarkBreakpoint(b, "0") }
func BenchmarkHardwareBreakpointHit(b *testing.B) { benchmarkBreakpoint(b, "1") }

func BenchmarkWatchpointHit(b *testing.B) {
	r := atFirstPosting(b)
	r.ask("Z2," + r.symbol["balance"] + ",8")
	perSecond(b, 2000, func() { r.resume("vCont;c") })
}

func BenchmarkStep(b *testing.B) {
	r := atFirstPosting(b)
	perSecond(b, 2000, func() { r.resume("vCont;s") })
}

func (r *remote) skipPostings(n int) {
	r.ask("Z2," + r.symbol["balance"] + ",8")
	for range n {
		r.resume("vCont;c")
	}
	r.ask("z2," + r.symbol["balance"] + ",8")
}

// Reading memory makes rr really go back, as it must for gdb.
func BenchmarkReverseStep(b *testing.B) {
	r := atFirstPosting(b)
	r.skipPostings(2000)
	perSecond(b, 100, func() {
		r.resume("bs")
		r.ask("m" + r.symbol["balance"] + ",8")
	})
}

func BenchmarkRestoreCheckpoint(b *testing.B) {
	r := atFirstPosting(b)
	r.ask("qRRCmd:checkpoint:-1:" + hex.EncodeToString([]byte("here")))
	perSecond(b, 200, func() {
		r.ask("vRun;;" + hex.EncodeToString([]byte("c1")))
		r.ask("vCont;c") // rr first reports where it is
		r.skipPostings(1)
	})
}
