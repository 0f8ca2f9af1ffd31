CREATE TABLE tokens (
  hash       BLOB PRIMARY KEY,   -- SHA-256 of the secret
  name       TEXT NOT NULL COLLATE NOCASE,
  created_at INTEGER NOT NULL,
  revoked_at INTEGER
) STRICT;
CREATE UNIQUE INDEX tokens_in_use ON tokens (name) WHERE revoked_at IS NULL;

CREATE TABLE audit (
  id          INTEGER PRIMARY KEY AUTOINCREMENT,
  at          INTEGER NOT NULL,  -- when the call ended
  token       TEXT NOT NULL,     -- its name; empty for a refusal
  client      TEXT NOT NULL,
  tool        TEXT NOT NULL,
  session_id  TEXT NOT NULL,
  job_id      TEXT NOT NULL,
  outcome     TEXT NOT NULL,
  duration_us INTEGER NOT NULL,
  arguments   TEXT NOT NULL,     -- JSON
  reply       TEXT NOT NULL      -- JSON, or the text of an error or refusal
) STRICT;
CREATE INDEX audit_by_time ON audit (at);
CREATE INDEX audit_by_session ON audit (session_id);
-- There are only four outcomes, so an index that ends in one also serves a query for all of them.
CREATE INDEX audit_by_outcome ON audit (outcome);
CREATE INDEX audit_by_tool ON audit (tool, outcome);
CREATE INDEX audit_by_token ON audit (token, outcome);
CREATE INDEX audit_by_token_tool ON audit (token, tool, outcome);
