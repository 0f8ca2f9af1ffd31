-- A general note has an empty moment. A removed one keeps its row, so that no later note takes its id.
ALTER TABLE notes ADD COLUMN focus TEXT NOT NULL DEFAULT '';  -- JSON: the thread, frame and line that it is about
ALTER TABLE notes ADD COLUMN edited_by TEXT NOT NULL DEFAULT '';
ALTER TABLE notes ADD COLUMN removed INTEGER NOT NULL DEFAULT 0;

ALTER TABLE sessions ADD COLUMN closed_by TEXT NOT NULL DEFAULT '';  -- the name of a token

-- The functions and files that a reply blames, apart from its body so that a search need not read that.
ALTER TABLE evidence ADD COLUMN blamed TEXT NOT NULL DEFAULT '';
CREATE VIEW evidence_blames AS SELECT id, (
  SELECT coalesce(group_concat(DISTINCT atom), '') FROM json_tree(iif(json_valid(body), body, '{}'))
  WHERE key IN ('function', 'file', 'test') AND path NOT LIKE '%stack%'
) AS blamed FROM evidence;
UPDATE evidence SET blamed = (SELECT blamed FROM evidence_blames WHERE id = evidence.id);
CREATE INDEX evidence_by_blame ON evidence (session_id, blamed);
