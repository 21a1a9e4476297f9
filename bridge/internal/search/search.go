// Package search ranks documents against a query, with SQLite's FTS5 in memory.
package search

import (
	"context"
	"database/sql"
	"regexp"
	"slices"
	"strings"
	"sync"

	_ "modernc.org/sqlite" // the driver
)

const maxTerms = 64

// A Document is something to find.
type Document struct {
	Title, Body string
}

// An Index is safe for concurrent use, and ready at its zero value.
type Index struct {
	mu      sync.Mutex
	db      *sql.DB
	indexed []Document
}

var (
	camelCase = regexp.MustCompile(`(\p{Ll})(\p{Lu})`)
	word      = regexp.MustCompile(`[\pL\pN]+`)
	stopWords = strings.Fields("a an and are for from how i in is it me my of on or that the this to with")
)

func split(text string) string { return camelCase.ReplaceAllString(text, "$1 $2") }

// Rank returns the indexes of the documents that match, best first.
func (x *Index) Rank(ctx context.Context, documents []Document, query string) ([]int, error) {
	var terms []string
	for _, term := range word.FindAllString(strings.ToLower(split(query)), maxTerms) {
		if !slices.Contains(stopWords, term) {
			terms = append(terms, `"`+term+`"`)
		}
	}
	if len(terms) == 0 {
		return nil, nil
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	ctx = context.WithoutCancel(ctx) // an interrupted connection is discarded, and the index with it
	if x.db == nil || !slices.Equal(x.indexed, documents) {
		if err := x.build(ctx, documents); err != nil {
			return nil, err
		}
	}
	rows, err := x.db.QueryContext(ctx, `SELECT rowid FROM documents WHERE documents MATCH $1 ORDER BY bm25(documents, 3, 1), rowid`, strings.Join(terms, " OR "))
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var ranked []int
	for rows.Next() {
		var i int
		if err := rows.Scan(&i); err != nil {
			return nil, err
		}
		ranked = append(ranked, i)
	}
	return ranked, rows.Err()
}

func (x *Index) build(ctx context.Context, documents []Document) (err error) {
	if x.db == nil {
		if x.db, err = sql.Open("sqlite", ":memory:"); err != nil {
			return err
		}
		x.db.SetMaxOpenConns(1)
	}
	tx, err := x.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback()
	if _, err := tx.ExecContext(ctx, `DROP TABLE IF EXISTS documents;
		CREATE VIRTUAL TABLE documents USING fts5(title, body, content='', tokenize='porter unicode61')`); err != nil {
		return err
	}
	for i, d := range documents {
		if _, err := tx.ExecContext(ctx, `INSERT INTO documents (rowid, title, body) VALUES ($1, $2, $3)`, i, split(d.Title), split(d.Body)); err != nil {
			return err
		}
	}
	if err = tx.Commit(); err == nil {
		x.indexed = documents
	}
	return err
}

// Close frees the index.
func (x *Index) Close() {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.db != nil {
		_ = x.db.Close() // nothing is stored
	}
}
