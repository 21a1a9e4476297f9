package store

import (
	"slices"
	"strings"
)

// SQLite keeps the audit log's terms in an FTS5 table.

func (*sqlite) addTerms(t *tx, entries []indexEntry) {
	for _, entry := range entries {
		t.exec(`INSERT INTO audit_terms (rowid, terms) VALUES ($1, $2)`, entry.key, entry.terms)
	}
}

func (*sqlite) removeTerms(t *tx, lastKey int64) {
	t.exec(`DELETE FROM audit_terms WHERE rowid <= $1`, lastKey)
}

func (*sqlite) removeAllTerms(t *tx) {
	t.exec(`INSERT INTO audit_terms (audit_terms) VALUES ('delete-all')`)
}

// fewMatches is how many matches are read at once from the oldest end.
const fewMatches = 256

// findTerms tries the oldest end first, whichever is wanted. From there FTS5 skips to a rare term's records at once,
// while from the newest end it takes a step for each page of every common term.
func (*sqlite) findTerms(t *tx, terms []string, within span) (keys []int64, hasMore bool) {
	allOf := `"` + strings.Join(terms, `" "`) + `"` // no term has a quotation mark
	find := func(order string, limit int) []int64 {
		return t.query(`
			SELECT rowid
			FROM audit_terms
			WHERE audit_terms MATCH $1 AND rowid > $2 AND rowid < $3
			ORDER BY rowid `+order+`
			LIMIT $4`,
			allOf, within.after, within.before, limit,
		).integers()
	}

	keys = find("ASC", fewMatches)
	hasMore = len(keys) == fewMatches
	switch {
	case within.newestFirst && hasMore:
		keys = find("DESC", candidateBatch)
	case within.newestFirst:
		slices.Reverse(keys)
	}
	return keys, hasMore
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
