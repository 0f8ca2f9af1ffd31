CREATE TABLE sessions (
  id          TEXT PRIMARY KEY,
  owner       TEXT NOT NULL,     -- the name of the token that opened it
  implicit    INTEGER NOT NULL,  -- opened by rr_replay, for run_cmd
  trace_id    TEXT NOT NULL,
  trace_name  TEXT NOT NULL,
  trace_path  TEXT NOT NULL,
  program     TEXT NOT NULL,
  failure     TEXT NOT NULL,     -- one sentence, or empty
  outline     TEXT NOT NULL,     -- JSON: the trace's processes and threads, which outlive the trace here
  asked_pid   INTEGER NOT NULL,
  asked_fork  INTEGER NOT NULL,
  moment      TEXT NOT NULL,
  state       TEXT NOT NULL,     -- JSON: the last stop, selection, breakpoints and signal settings
  closed      INTEGER NOT NULL,
  last_checkpoint INTEGER NOT NULL DEFAULT 0,
  created_at  INTEGER NOT NULL,
  active_at   INTEGER NOT NULL
) STRICT;
CREATE INDEX sessions_by_activity ON sessions (active_at);
CREATE INDEX sessions_open ON sessions (owner, created_at) WHERE NOT closed;

CREATE TABLE checkpoints (
  session_id TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
  id         INTEGER NOT NULL,
  name       TEXT NOT NULL,
  moment     TEXT NOT NULL,
  state      TEXT NOT NULL,      -- JSON: the stop and the selection
  PRIMARY KEY (session_id, id)
) STRICT;

CREATE TABLE notes (
  id         INTEGER PRIMARY KEY,
  session_id TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
  author     TEXT NOT NULL,
  text       TEXT NOT NULL,
  moment     TEXT NOT NULL,
  created_at INTEGER NOT NULL
) STRICT;
CREATE INDEX notes_by_session ON notes (session_id, id);

CREATE TABLE answers (
  id       INTEGER PRIMARY KEY,
  trace_id TEXT NOT NULL,
  question TEXT NOT NULL,
  summary  TEXT NOT NULL,        -- JSON: the part of the reply that is not rows
  complete INTEGER NOT NULL,
  UNIQUE (trace_id, question)
) STRICT;

CREATE TABLE answer_rows (
  answer_id INTEGER NOT NULL REFERENCES answers ON DELETE CASCADE,
  number    INTEGER NOT NULL,
  body      TEXT NOT NULL,       -- JSON
  PRIMARY KEY (answer_id, number)
) STRICT, WITHOUT ROWID;

CREATE TABLE evidence (
  id         INTEGER PRIMARY KEY,
  session_id TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
  tool       TEXT NOT NULL,
  subject    TEXT NOT NULL,
  body       TEXT NOT NULL,      -- JSON: the reply, for the session's report
  UNIQUE (session_id, tool, subject)
) STRICT;
