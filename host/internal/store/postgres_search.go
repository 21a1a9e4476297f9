package store

import (
	"regexp"
)

// PostgreSQL keeps the audit log's terms in arrays, under a GIN index.

func (*postgres) addTerms(t *tx, entries []indexEntry) {
	var keys []int64
	var terms []string
	for _, entry := range entries {
		keys = append(keys, entry.key)
		terms = append(terms, entry.terms)
	}
	t.exec(`
		INSERT INTO audit_terms (key, terms)
		SELECT key, string_to_array(terms, ' ')
		FROM unnest($1::bigint[], $2::text[]) AS entry (key, terms)`,
		keys, terms)
}

func (*postgres) removeTerms(t *tx, lastKey int64) {
	t.exec(`DELETE FROM audit_terms WHERE key <= $1`, lastKey)
}

func (*postgres) removeAllTerms(t *tx) { t.exec(`TRUNCATE audit_terms`) }

// Terms that minScanMatches of the next scanWindow records have are common enough to be found by reading on.
const (
	scanWindow     = 4000
	minScanMatches = 4
)

// findTerms reads the next records in order, and turns to the index only if few of them match. GIN gives all its
// matches at once and in no order, which is slow for a common term. The planner cannot be left to choose, since it
// takes a term that it has not sampled to be common.
func (*postgres) findTerms(t *tx, terms []string, within span) (keys []int64, hasMore bool) {
	keys = t.query(`
		SELECT key
		FROM (SELECT * FROM audit_terms WHERE key > $2 AND key < $3 ORDER BY key `+within.order()+` LIMIT $4) AS next
		WHERE terms @> $1
		ORDER BY key `+within.order()+`
		LIMIT $5`,
		terms, within.after, within.before, scanWindow, candidateBatch,
	).integers()
	if len(keys) >= minScanMatches {
		return keys, true
	}

	keys = t.query(`
		WITH found AS MATERIALIZED (SELECT key FROM audit_terms WHERE terms @> $1)
		SELECT key
		FROM found
		WHERE key > $2 AND key < $3
		ORDER BY key `+within.order(),
		terms, within.after, within.before,
	).integers()
	return keys, false
}

// containing uses a regular expression, since ILIKE knows the letter case of ASCII alone in some locales.
func (*postgres) containing(text string) (operator, pattern string) {
	return "~", inAnyCase(text, func(r rune) string { return regexp.QuoteMeta(string(r)) })
}

// jsonText changes each escaped NUL first, since PostgreSQL refuses to read JSON that has one.
func (*postgres) jsonText(column, key string) string {
	return `replace(` + column + `, '\u0000', '\ufffd')::json ->> '` + key + `'`
}
