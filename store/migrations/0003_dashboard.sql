CREATE TABLE sign_ins (
  hash       BLOB PRIMARY KEY,   -- SHA-256 of the browser's cookie
  sealed     BLOB NOT NULL,      -- the token's secret, encrypted with a key that only the cookie gives
  expires_at INTEGER NOT NULL
) STRICT;

-- A filter within one long session must not read that session's replies.
DROP INDEX audit_by_session;
CREATE INDEX audit_by_session ON audit (session_id, id, tool, outcome, token);

-- A search reads this and not the rows, which hold kilobytes of JSON. No call changes these columns.
CREATE INDEX sessions_by_words ON sessions (trace_id, id, program, failure, trace_name, owner);
