package store

import "context"

// RepliesWith returns a session's latest successful calls whose replies hold the text, newest first.
func (s *Store) RepliesWith(ctx context.Context, sessionID, text string, limit int) ([]AuditRow, error) {
	return list(ctx, s, scanAuditRow, `SELECT id, `+auditColumns+` FROM audit INDEXED BY audit_by_session
		WHERE session_id = ? AND outcome = 'ok' AND `+notALook+` AND instr(reply, ?) ORDER BY id DESC LIMIT ?`, sessionID, text, limit)
}

// LaterPages returns a session's successful calls of a tool that were made with a cursor, oldest first.
func (s *Store) LaterPages(ctx context.Context, sessionID, tool string) ([]AuditRow, error) {
	return list(ctx, s, scanAuditRow, `SELECT id, `+auditColumns+` FROM audit INDEXED BY audit_by_session
		WHERE session_id = ? AND tool = ? AND outcome = 'ok' AND instr(arguments, '"cursor"') ORDER BY id`, sessionID, tool)
}
