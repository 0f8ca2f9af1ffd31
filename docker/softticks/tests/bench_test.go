package tests

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

// timed measures inside the userland, to leave out the cost of entering it.
func timed(b *testing.B, commandLine ...string) (wall, cpu float64) {
	b.Helper()
	script := `TIMEFORMAT='%R %U %S'; time "$@" >/dev/null`
	r := mustRun(b, append([]string{"env", "LC_ALL=C", "bash", "-c", script, "bash"}, commandLine...)...)
	var seconds []float64
	for field := range strings.FieldsSeq(r.stderr) {
		value, err := strconv.ParseFloat(field, 64)
		if err != nil {
			b.Fatalf("%v: %s", commandLine, r.stderr)
		}
		seconds = append(seconds, value)
	}
	return seconds[0], seconds[1] + seconds[2]
}

func benchmarkRecording(b *testing.B, commandLine ...string) {
	trace := filepath.Join(scratch(b), "trace")
	recorder := append(rr(b, "record", "-n", "-o", trace), commandLine...)
	var nativeWall, nativeCPU, recordWall, recordCPU float64
	for b.Loop() {
		wall, cpu := timed(b, commandLine...)
		nativeWall, nativeCPU = nativeWall+wall, nativeCPU+cpu
		wall, cpu = timed(b, recorder...)
		recordWall, recordCPU = recordWall+wall, recordCPU+cpu
		if err := os.RemoveAll(trace); err != nil {
			b.Fatal(err)
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(nativeWall/float64(b.N), "native-s")
	b.ReportMetric(recordWall/float64(b.N), "record-s")
	b.ReportMetric(recordWall/nativeWall, "ratio")
	b.ReportMetric(recordCPU/nativeCPU, "cpu-ratio")
}

func BenchmarkRecordSQLite(b *testing.B) {
	benchmarkRecording(b, "sqlite3", ":memory:",
		"WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i+1 FROM n WHERE i < 2000000) SELECT count(*), sum(i*i % 7) FROM n")
}

func BenchmarkRecordPython(b *testing.B) {
	benchmarkRecording(b, "python3", "-c",
		"import json\nfor i in range(200000): json.dumps({'id': i, 'name': 'item', 'tags': [1, 2, 3]})")
}
