package dashboard_test

import (
	"database/sql"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rrscope/rrscope/web/webtest"
)

// One real investigation is copied into 10,000 sessions and a million audit rows. The session
// "long" has a fifth of those, and "heavy" a hundred replies of 20 KB.
const fillHistory = `
PRAGMA synchronous = OFF;
PRAGMA cache_size = -200000;
CREATE TEMP TABLE model AS SELECT row_number() OVER (ORDER BY id) - 1 AS n, * FROM audit WHERE session_id != '';
CREATE INDEX temp.model_by_number ON model (n);
CREATE TEMP TABLE numbers AS WITH RECURSIVE r(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM r WHERE i < 999999) SELECT i FROM r;
CREATE TEMP TABLE original AS SELECT * FROM sessions;
CREATE TEMP TABLE ids AS SELECT i, CASE i WHEN 0 THEN 'long' WHEN 1 THEN 'heavy'
  ELSE printf('%08x-0000-4000-8000-000000000000', i * 2654435761 % 4294967296) END AS id FROM numbers WHERE i < 10000;
CREATE INDEX temp.ids_by_number ON ids (i);
INSERT INTO sessions SELECT ids.id, 'agent' || (i % 20), implicit, trace_id, trace_name, trace_path, program || ' --case ' || i,
  failure, outline || printf('%2000s', ''), asked_pid, asked_fork, moment, state, i % 10 > 0, 0, created_at, active_at - i * 7919 % 10000, closed_by
  FROM ids, original;
INSERT INTO notes (session_id, author, text, moment, created_at) SELECT ids.id, author, text, moment, created_at FROM ids, notes;
INSERT INTO evidence (session_id, tool, subject, body, blamed) SELECT ids.id, tool, subject, body, blamed FROM ids, evidence;
INSERT INTO audit (at, token, client, tool, session_id, job_id, outcome, duration_us, arguments, reply)
  SELECT unixepoch() * 1000 + numbers.i, 'agent' || (numbers.i / 100 % 20), client, tool, ids.id, job_id, outcome, duration_us, arguments, reply
  FROM numbers CROSS JOIN model ON n = numbers.i % (SELECT count(*) FROM model)
  CROSS JOIN ids ON ids.i = CASE WHEN numbers.i / 100 % 5 = 0 THEN 0 ELSE max(2, numbers.i / 100) END;
CREATE TEMP TABLE long_chain AS SELECT json_group_array(reply -> '$.hops[0]') AS hops FROM model, ids WHERE tool = 'value_origin' AND i < 70;
INSERT INTO audit (at, token, client, tool, session_id, job_id, outcome, duration_us, arguments, reply)
  SELECT unixepoch() * 1000 + 1000000, token, client, tool, 'heavy', job_id, outcome, duration_us, arguments,
    json_set(reply, '$.hops', json((SELECT hops FROM long_chain)))
  FROM ids, model WHERE tool = 'value_origin' AND ids.i < 100;
PRAGMA wal_checkpoint(TRUNCATE);`

func BenchmarkPages(b *testing.B) {
	s := webtest.Start(b)
	recordCrash(b, s, "crash")
	diagnosis := s.Call(b, "diagnose", nil)
	id := diagnosis.Str("session_id")
	s.Call(b, "value_origin", webtest.Args{"session_id": id, "expression": "tag.uses"})
	s.Call(b, "note", webtest.Args{"session_id": id, "text": strings.Repeat("The counter is never set. ", 10)})
	s.CallErr(b, "print", webtest.Args{"session_id": id, "expression": "nothing"})
	for _, tool := range []string{"reverse_next", "backtrace", "locals", "reverse_next", "locals", "next", "when"} {
		s.Call(b, tool, webtest.Args{"session_id": id})
		s.Call(b, "print", webtest.Args{"session_id": id, "expression": "tag"})
	}
	db, err := sql.Open("sqlite3", filepath.Join(s.Config.Data, "rrscope.db"))
	must(b, err)
	_, err = db.Exec(fillHistory)
	must(b, err)
	must(b, db.Close())

	middle := time.Now().UTC().Add(8 * time.Minute).Format(time.RFC3339)
	for _, page := range [][2]string{
		{"sessions", "/"}, {"sessions/last page", "/?page=400"}, {"sessions/search all", "/?q=sigsegv"},
		{"sessions/search none", "/?q=nothing"}, {"sessions/search accent", "/?q=%C3%A9"},
		{"sessions/search 8 words", "/?q=sigsegv+case+agent+crash+counter+never+set+9999"},
		{"session", "/sessions/" + id}, {"session/long", "/sessions/long"}, {"session/long from start", "/sessions/long?from=1"},
		{"session/heavy", "/sessions/heavy"}, {"moment seen before", "/sessions/long/moments/" + diagnosis.Str("moment")},
		{"report", "/sessions/long/report.md"}, {"traces", "/traces"}, {"trace", "/traces/crash"}, {"host", "/host"},
		{"audit", "/audit"}, {"audit/oldest", "/audit?before=200"}, {"audit/row", "/audit/500000"},
		{"audit/tool", "/audit?tool=print"}, {"audit/rare tool", "/audit?tool=record"}, {"audit/token", "/audit?token=agent3"},
		{"audit/rare outcome", "/audit?outcome=refused"}, {"audit/no match", "/audit?token=agent3&tool=print&outcome=running"},
		{"audit/time", "/audit?tool=locals&until=" + middle}, {"audit/long session", "/audit?session=long"},
		{"audit/long session no match", "/audit?session=long&tool=record&token=agent0"}, {"audit/heavy", "/audit?session=heavy"},
	} {
		b.Run(page[0], func(b *testing.B) {
			size := fetch(b, s, page[1]) // a moment is replayed once, and then stored
			var slowest time.Duration
			for b.Loop() {
				started := time.Now()
				fetch(b, s, page[1])
				slowest = max(slowest, time.Since(started))
			}
			b.ReportMetric(float64(b.Elapsed().Microseconds())/1000/float64(b.N), "ms/page")
			b.ReportMetric(float64(slowest.Microseconds())/1000, "slowest-ms")
			b.ReportMetric(float64(size)/1000, "KB")
		})
	}
}

func fetch(b *testing.B, s *webtest.Service, path string) (size int64) {
	response, err := s.HTTP.Get(s.URL + path)
	must(b, err)
	defer response.Body.Close()
	if size, err = io.Copy(io.Discard, response.Body); err != nil || response.StatusCode != http.StatusOK {
		b.Fatalf("%s: %s, %v", path, response.Status, err)
	}
	return size
}
