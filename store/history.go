package store

import (
	"context"
	"database/sql"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/language"
)

// SessionSearch selects sessions. A zero field matches all.
type SessionSearch struct {
	Words         []string // words or phrases; each must be in the session's searchable text, in any case
	TraceID       string
	Offset, Limit int
}

// ListedSession is one line of the history.
type ListedSession struct {
	ID, Owner, TraceName string
	Program, Failure     string
	LastNote             string // its start
	Closed               bool
	ActiveAt             time.Time
}

// SearchSessions returns a page of sessions, the most recently active first.
func (s *Store) SearchSessions(ctx context.Context, search SessionSearch) ([]ListedSession, error) {
	where, args := search.conditions()
	return list(ctx, s, func(r row) (l ListedSession, err error) {
		err = r.Scan(&l.ID, &l.Owner, &l.TraceName, &l.Program, &l.Failure, &l.Closed, millis{&l.ActiveAt}, &l.LastNote)
		return l, err
	}, `SELECT id, owner, trace_name, program, failure, closed, active_at,
			coalesce((SELECT substr(text, 1, 300) FROM notes WHERE session_id = sessions.id AND NOT removed ORDER BY id DESC LIMIT 1), '')
		FROM sessions WHERE rowid IN (SELECT rowid FROM sessions INDEXED BY sessions_by_activity WHERE `+where+`
			ORDER BY active_at DESC, rowid DESC LIMIT ? OFFSET ?)
		ORDER BY active_at DESC, rowid DESC`, append(args, search.Limit, search.Offset)...)
}

// searchable has each session's text as a page shows it, with no backticks or line breaks.
// Its LIMIT keeps SQLite from building the text again for every word.
const searchable = `SELECT rowid AS number, replace(replace(concat_ws(' ', id, program, failure, trace_name, owner,
		(SELECT group_concat(text, ' ') FROM notes WHERE session_id = sessions.id),
		(SELECT group_concat(name, ' ') FROM checkpoints WHERE session_id = sessions.id),
		(SELECT group_concat(blamed, ' ') FROM evidence INDEXED BY evidence_by_blame WHERE session_id = sessions.id)
	), char(96), ''), char(10), ' ') AS text
	FROM sessions INDEXED BY sessions_by_words LIMIT -1 OFFSET 0`

var likeEscaper = strings.NewReplacer(`\`, `\\`, `%`, `\%`, `_`, `\_`)

// conditions writes +rowid so that the page is still read in the order of the activity index.
func (search SessionSearch) conditions() (where string, args []any) {
	where = "TRUE"
	if search.TraceID != "" {
		where, args = `+rowid IN (SELECT rowid FROM sessions WHERE trace_id = ?)`, append(args, search.TraceID)
	}
	var terms []string
	for _, word := range search.Words {
		var either []string
		for _, spelling := range spellings(word) {
			either, args = append(either, `text LIKE ? ESCAPE '\'`), append(args, "%"+likeEscaper.Replace(spelling)+"%")
		}
		terms = append(terms, "("+strings.Join(either, " OR ")+")")
	}
	if len(terms) > 0 {
		where += ` AND +rowid IN (SELECT number FROM (` + searchable + `) WHERE ` + strings.Join(terms, " AND ") + `)`
	}
	return where, args
}

// spellings returns the usual letter cases of a word that is not ASCII, which is all that LIKE folds.
func spellings(word string) []string {
	if utf8.RuneCountInString(word) == len(word) {
		return []string{word}
	}
	all := []string{word, strings.ToLower(word), strings.ToUpper(word), cases.Title(language.Und).String(word)}
	slices.Sort(all)
	return slices.Compact(all)
}

func scanInt(r row) (n int64, err error) {
	err = r.Scan(&n)
	return n, err
}

func scanText(r row) (text string, err error) {
	err = r.Scan(&text)
	return text, err
}

// SessionStartingWith returns the id of the only session whose id has the prefix, or ErrNotFound.
func (s *Store) SessionStartingWith(ctx context.Context, prefix string) (string, error) {
	return one(ctx, s, scanText, `SELECT id FROM sessions WHERE id >= ?1 AND id < ?1 || '~' GROUP BY NULL HAVING count(*) = 1`, prefix)
}

// LatestCall returns the id of a session's last call, or of the whole log's last row if sessionID is empty. It is 0 if there is none.
func (s *Store) LatestCall(ctx context.Context, sessionID string) (int64, error) {
	if sessionID == "" {
		return one(ctx, s, scanInt, `SELECT coalesce(max(id), 0) FROM audit`)
	}
	return one(ctx, s, scanInt, `SELECT coalesce((SELECT id FROM audit INDEXED BY audit_by_session
		WHERE session_id = ? AND `+notALook+` ORDER BY id DESC LIMIT 1), 0)`, sessionID)
}

// CallsBefore counts a session's calls before the one with the id.
func (s *Store) CallsBefore(ctx context.Context, sessionID string, id int64) (int64, error) {
	return one(ctx, s, scanInt, `SELECT count(*) FROM audit INDEXED BY audit_by_session WHERE session_id = ? AND id < ? AND `+notALook, sessionID, id)
}

// Diagnosis returns the body of a session's evidence from diagnose, or ErrNotFound.
func (s *Store) Diagnosis(ctx context.Context, sessionID string) (string, error) {
	return one(ctx, s, scanText, `SELECT body FROM evidence WHERE session_id = ? AND tool = 'diagnose'`, sessionID)
}

// Size returns the bytes that the database takes.
func (s *Store) Size(ctx context.Context) (int64, error) {
	return one(ctx, s, scanInt, `SELECT page_count * page_size FROM pragma_page_count, pragma_page_size`)
}

// AddSignIn stores a browser's sign-in, and forgets those that have expired.
func (s *Store) AddSignIn(ctx context.Context, hash, sealed []byte, expires time.Time) error {
	return s.commit(ctx, func(tx *sql.Tx) error {
		if _, err := tx.ExecContext(ctx, `DELETE FROM sign_ins WHERE expires_at <= ?`, time.Now().UnixMilli()); err != nil {
			return err
		}
		_, err := tx.ExecContext(ctx, `INSERT INTO sign_ins VALUES (?,?,?)`, hash, sealed, expires.UnixMilli())
		return err
	})
}

// SignIn returns what was sealed in a sign-in that has not expired, or ErrNotFound.
func (s *Store) SignIn(ctx context.Context, hash []byte) ([]byte, error) {
	return one(ctx, s, func(r row) (sealed []byte, err error) {
		err = r.Scan(&sealed)
		return sealed, err
	}, `SELECT sealed FROM sign_ins WHERE hash = ? AND expires_at > ?`, hash, time.Now().UnixMilli())
}

// DeleteSignIn ends a sign-in.
func (s *Store) DeleteSignIn(ctx context.Context, hash []byte) error {
	_, err := s.writer.ExecContext(ctx, `DELETE FROM sign_ins WHERE hash = ?`, hash)
	return err
}
