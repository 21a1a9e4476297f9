package store

import "strings"

// SQLite keeps the audit log's terms in an FTS5 table, which can read its matches from either end.

func (*sqlite) addTerms(t *tx, entries []indexEntry) {
	for _, entry := range entries {
		t.exec(`INSERT INTO audit_terms (rowid, terms) VALUES ($1, $2)`, entry.seq, entry.terms)
	}
}

func (*sqlite) removeTerms(t *tx, lastSeq int64) {
	t.exec(`DELETE FROM audit_terms WHERE rowid <= $1`, lastSeq)
}

func (*sqlite) removeAllTerms(t *tx) {
	t.exec(`INSERT INTO audit_terms (audit_terms) VALUES ('delete-all')`)
}

func (*sqlite) findTerms(t *tx, terms []string, within span) (seqs []int64, hasMore bool) {
	const pageSize = 4 * candidateBatch
	allOf := `"` + strings.Join(terms, `" "`) + `"` // no term has a quotation mark
	seqs = t.query(`
		SELECT rowid
		FROM audit_terms
		WHERE audit_terms MATCH $1 AND rowid > $2 AND rowid < $3
		ORDER BY rowid `+within.order()+`
		LIMIT $4`,
		allOf, within.after, within.before, pageSize,
	).integers()
	return seqs, len(seqs) == pageSize
}

// containing uses GLOB, since LIKE knows the letter case of ASCII alone.
func (*sqlite) containing(text string) (operator, pattern string) {
	literal := func(r rune) string {
		if strings.ContainsRune("*?[", r) {
			return "[" + string(r) + "]"
		}
		return string(r)
	}
	return "GLOB", "*" + inAnyCase(text, literal) + "*"
}

func (*sqlite) jsonText(column, key string) string { return column + ` ->> '` + key + `'` }
