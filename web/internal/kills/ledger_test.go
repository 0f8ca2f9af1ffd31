package kills

import (
	"crypto/sha256"
	"database/sql"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	_ "github.com/mattn/go-sqlite3"
)

type digest = [sha256.Size]byte

// ledger is what the service has acknowledged. The one change that a kill cut off may have been made or not, but never in part.
type ledger struct {
	replies, latest map[digest]int // how often each was given: in all, and since the last check
	lastLogged      int64

	traces, unverified []string // oldest first
	doubtfulTrace      string

	notes map[int][]string // the texts that each may have; "" if it is removed

	moment      string // the moving session's
	hit         int
	moving      bool
	checkpoints map[int]checkpoint

	questions []*question
	outputs   map[string]*question // by trace

	calls, made, rows int
	torn, unfinished  int // answers that a kill left partly stored: in all, and now
}

type checkpoint struct {
	moment string
	hit    int // of add, from 0
}

func newLedger() ledger {
	return ledger{
		replies: map[digest]int{}, latest: map[digest]int{},
		notes: map[int][]string{}, checkpoints: map[int]checkpoint{}, outputs: map[string]*question{},
	}
}

func digestOf(reply string) digest { return sha256.Sum256([]byte(strings.TrimSpace(reply))) }

func (l *ledger) acknowledge(reply string) {
	l.calls++
	l.replies[digestOf(reply)]++
	l.latest[digestOf(reply)]++
}

func (l *ledger) settleTrace(name string, exists bool) {
	if exists && !slices.Contains(l.traces, name) {
		l.traces, l.unverified, l.made = append(l.traces, name), append(l.unverified, name), l.made+1
	} else if !exists {
		named := func(other string) bool { return other == name }
		l.traces, l.unverified = slices.DeleteFunc(l.traces, named), slices.DeleteFunc(l.unverified, named)
		delete(l.outputs, name)
	}
}

func (l *ledger) summary() string {
	return fmt.Sprintf("kept: %d calls, %d traces, %d notes, %d checkpoints, %d rows of answers; %d answers were cut off while being stored",
		l.calls, l.made, len(l.notes), len(l.checkpoints), l.rows, l.torn)
}

// checkLatest follows each restart. It starts no gdb, unless a motion was cut off after it had been stored.
func (r *trial) checkLatest() {
	db := r.openDatabase()
	defer db.Close()
	r.lastLogged = r.checkAudit(db, r.lastLogged, r.latest)
	clear(r.latest)
	var unfinished int
	must(r.t, db.QueryRow("SELECT count(*) FROM answers WHERE NOT complete").Scan(&unfinished))
	r.torn, r.unfinished = r.torn+max(0, unfinished-r.unfinished), unfinished
	r.checkNotes(db)
	r.checkTraces()
	r.checkSessions()
}

// checkAll follows the last restart.
func (r *trial) checkAll() {
	db := r.openDatabase()
	defer db.Close()
	r.checkAudit(db, 0, r.replies)
	var integrity string
	if must(r.t, db.QueryRow("PRAGMA integrity_check").Scan(&integrity)); integrity != "ok" {
		r.t.Errorf("the database is damaged: %s", integrity)
	}
	for _, q := range slices.AppendSeq(r.questions, maps.Values(r.outputs)) {
		must(r.t, r.read(q))
	}
	for _, id := range slices.Sorted(maps.Keys(r.checkpoints)) {
		got, want := r.succeed("checkpoint_restore", args{"session_id": r.mover, "checkpoint_id": id}), r.checkpoints[id]
		if got.Str("moment") != want.moment {
			r.t.Errorf("checkpoint %d of %s restores to %s", id, want.moment, got)
		}
		r.checkHit(want.hit)
	}
}

func (r *trial) openDatabase() *sql.DB {
	db, err := sql.Open("sqlite3", "file:"+filepath.Join(r.service.Config.Data, "rrscope.db")+"?mode=ro")
	must(r.t, err)
	return db
}

// eachRow visits the rows of a query that selects a number and a text.
func (r *trial) eachRow(db *sql.DB, query string, visit func(int64, string)) {
	rows, err := db.Query(query)
	must(r.t, err)
	defer rows.Close()
	for rows.Next() {
		var number int64
		var text string
		must(r.t, rows.Scan(&number, &text))
		visit(number, text)
	}
	must(r.t, rows.Err())
}

// checkAudit looks for replies among the rows after one, and returns the last row.
func (r *trial) checkAudit(db *sql.DB, after int64, replies map[digest]int) int64 {
	logged := map[digest]int{}
	r.eachRow(db, fmt.Sprintf("SELECT id, reply FROM audit WHERE id > %d ORDER BY id", after), func(id int64, reply string) {
		logged[digestOf(reply)]++
		after = id
	})
	for reply, times := range replies {
		if logged[reply] < times {
			r.t.Errorf("a reply that was given %d times is in the audit log %d times", times, logged[reply])
		}
	}
	return after
}

func (r *trial) checkNotes(db *sql.DB) {
	stored := map[int]string{}
	r.eachRow(db, "SELECT id, text FROM notes WHERE NOT removed", func(id int64, text string) { stored[int(id)] = text })
	for id, texts := range r.notes {
		if r.notes[id] = []string{stored[id]}; !slices.Contains(texts, stored[id]) {
			r.t.Errorf("note %d reads %q, want one of %q", id, stored[id], texts)
		}
	}
}

func (r *trial) checkTraces() {
	var listed []string
	for arguments := (args{"cursor": ""}); ; {
		page := r.succeed("traces_list", arguments)
		for _, trace := range page.List("traces") {
			if listed = append(listed, trace.Str("name")); trace.Str("state") != "complete" {
				r.t.Errorf("the library has %s", trace)
			}
		}
		if arguments["cursor"] = page.Str("next_cursor"); !page.Has("next_cursor") {
			break
		}
	}
	if r.doubtfulTrace != "" {
		r.settleTrace(r.doubtfulTrace, slices.Contains(listed, r.doubtfulTrace))
		r.doubtfulTrace = ""
	}
	want := append([]string{"short", "long"}, r.traces...)
	if slices.Sort(listed); !slices.Equal(listed, slices.Sorted(slices.Values(want))) {
		r.t.Errorf("the library has %q, want %q", listed, want)
	}
	if left, err := os.ReadDir(filepath.Join(r.service.Config.Data, "staging")); err != nil || len(left) > 0 {
		r.t.Errorf("half-made traces are left: %v, %v", left, err)
	}
	for _, name := range r.unverified {
		if info := r.succeed("trace_info", args{"trace": name, "verify": true}); !info.Bool("verified") {
			r.t.Errorf("%s does not replay: %s", name, info)
		}
	}
	r.unverified = nil
}

func (r *trial) checkSessions() {
	moments := map[string]string{}
	for _, session := range r.succeed("session_list", args{}).List("sessions") {
		moments[session.Str("session_id")] = session.Str("moment")
	}
	if moments[r.asker] == "" || moments[r.idle] == "" {
		r.t.Errorf("a session is lost: %v", moments)
	}
	if at := moments[r.mover]; at != r.moment && r.moving {
		r.moment, r.hit = at, r.hit+1
		r.checkHit(r.hit)
	} else if at != r.moment {
		r.t.Errorf("the session is at %s, want %s", at, r.moment)
	}
	r.moving = false
}

func (r *trial) checkHit(hit int) {
	if got := r.succeed("print", args{"session_id": r.mover, "expression": "amount"}).Str("value"); got != strconv.Itoa(hit+1) {
		r.t.Errorf("at hit %d, amount is %s", hit, got)
	}
}
