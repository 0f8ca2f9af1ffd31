package store

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing"
	"time"
)

// filledLog has a row a millisecond from the epoch on. Tool, token and outcome are each common, but some mixes never occur.
func filledLog(t testing.TB, rows int) *AuditLog {
	s, err := Open(t.Context(), filepath.Join(t.TempDir(), "db"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Close() })
	if _, err := s.writer.Exec(`WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ?)
		INSERT INTO audit (`+auditColumns+`) SELECT i, 'token' || (i % 3), '', 'tool' || (i % 6), 's' || (i / 100), '',
		CASE i % 4 WHEN 0 THEN 'ok' WHEN 1 THEN 'error' WHEN 2 THEN 'running' ELSE 'refused' END, 1, '{}', '{}' FROM n`, rows); err != nil {
		t.Fatal(err)
	}
	log, err := NewAuditLog(t.Context(), s)
	if err != nil {
		t.Fatal(err)
	}
	return log
}

func randomFilter(random *rand.Rand, rows int) (f AuditFilter) {
	sometimes := func(set func()) {
		if random.IntN(3) == 0 {
			set()
		}
	}
	sometimes(func() { f.Token = fmt.Sprint("token", random.IntN(3)) })
	sometimes(func() { f.Tool = fmt.Sprint("tool", random.IntN(6)) })
	sometimes(func() { f.Outcome = []Outcome{OK, Failed, Running, Refused}[random.IntN(4)] })
	sometimes(func() { f.SessionID = fmt.Sprint("s", random.IntN(rows/100)) })
	sometimes(func() { f.Since = time.UnixMilli(random.Int64N(int64(rows) + 50)) })
	sometimes(func() { f.Until = time.UnixMilli(random.Int64N(int64(rows) + 50)) })
	sometimes(func() { f.OldestFirst = true })
	return f
}

func TestAuditPagesHoldExactlyTheMatchingRows(t *testing.T) {
	const rows = 500
	log, random := filledLog(t, rows), rand.New(rand.NewPCG(1, 2))
	all, err := log.Rows(t.Context(), AuditFilter{Limit: rows})
	if err != nil || len(all) != rows {
		t.Fatal(len(all), err)
	}
	for range 150 {
		f := randomFilter(random, rows)
		want := slices.DeleteFunc(slices.Clone(all), func(r AuditRow) bool {
			return (f.Token != "" && r.Token != f.Token) || (f.Tool != "" && r.Tool != f.Tool) ||
				(f.Outcome != "" && r.Outcome != f.Outcome) || (f.SessionID != "" && r.SessionID != f.SessionID) ||
				r.At.Before(f.Since) || (!f.Until.IsZero() && !r.At.Before(f.Until))
		})
		if f.OldestFirst {
			slices.Reverse(want)
		}
		var got []AuditRow
		for f.Limit = 37; ; {
			page, err := log.Rows(t.Context(), f)
			if err != nil {
				t.Fatal(err)
			}
			if got = append(got, page...); len(page) == 0 {
				break
			} else if f.OldestFirst {
				f.AfterID = page[len(page)-1].ID
			} else {
				f.BeforeID = page[len(page)-1].ID
			}
		}
		if !slices.Equal(got, want) {
			t.Fatalf("%+v: got %d rows, want %d", f, len(got), len(want))
		}
	}
}

func TestAuditRowWakesWatchersAndTouchesItsSession(t *testing.T) {
	log := filledLog(t, 1)
	if err := log.store.AddSession(t.Context(), Session{ID: "mine"}); err != nil {
		t.Fatal(err)
	}
	changed := log.Changed()
	if err := log.Add(t.Context(), AuditRow{SessionID: "mine", Tool: "print", Outcome: OK, Duration: time.Millisecond}); err != nil {
		t.Fatal(err)
	}
	<-changed
	added, _ := log.Row(t.Context(), 2)
	session, _ := log.store.Session(t.Context(), "mine")
	if added.Tool != "print" || added.Duration != time.Millisecond || !session.ActiveAt.Equal(added.At) {
		t.Errorf("row %+v, session active at %v", added, session.ActiveAt)
	}
}

func TestAuditRetentionSparesStoredSessions(t *testing.T) {
	log := filledLog(t, 5000)
	if err := log.store.AddSession(t.Context(), Session{ID: "s7"}); err != nil {
		t.Fatal(err)
	}
	if err := log.DeleteBefore(t.Context(), time.UnixMilli(4991)); err != nil {
		t.Fatal(err)
	}
	if left, _ := log.Rows(t.Context(), AuditFilter{Limit: 5000}); len(left) != 10+100 {
		t.Errorf("%d rows are left", len(left))
	}
}

func BenchmarkAuditPageOfAMillion(b *testing.B) {
	const rows = 1_000_000
	log, random := filledLog(b, rows), rand.New(rand.NewPCG(1, 2))
	var times []time.Duration
	for b.Loop() {
		for range 300 {
			f, start := randomFilter(random, rows), time.Now()
			if _, err := log.Rows(b.Context(), f); err != nil {
				b.Fatal(err)
			}
			times = append(times, time.Since(start))
		}
	}
	slices.Sort(times)
	b.ReportMetric(times[len(times)/2].Seconds()*1000, "median-ms")
	b.ReportMetric(times[len(times)-1].Seconds()*1000, "worst-ms")
}
