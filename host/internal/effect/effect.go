// Package effect works out what rows will change, for their reviewer.
//
// [Find] looks for each row's records among the real reads of its run, and a [Reader] makes the reads that an owner
// has declared. [Describe] then sets old values beside new ones.
//
// A script chooses its reads, and may choose them to mislead. So a record is taken only if its source, its kind, its
// identifier and its scope all agree with the row, and no other record could be meant. In any doubt, there is no
// effect. Nothing here decides what is sent. Apart from a Reader, it is all pure functions.
package effect

import (
	"encoding/json"
	"strings"
)

// A Read is a direct call that has succeeded. Its result has been redacted.
type Read struct {
	Tool              string
	Arguments, Result json.RawMessage
	// Line is the script's.
	Line int
	// IsStale says that the run has since sent a write to the same source.
	IsStale bool
}

// A Basis is what one row's effect is worked out from. It is kept, so that the effect can follow an edit of the row.
type Basis []Match

// A Match is a record, with where it was found.
type Match struct {
	// Read has the record in place of the whole result.
	Read
	// Key is how rows name the record. It is zero for a declared read.
	Key Key
	// IsDeclared says that the owner has named the read as the one for the row's tool.
	IsDeclared bool
	// Failure is why a declared read has no result.
	Failure string
}

// A Key identifies a record among all that a run can reach.
type Key struct {
	// Source is such as "mcp:crm", Noun such as "ticket", and Field such as "id".
	Source, Noun, Field, Value string
}

// SplitName returns "mcp:crm" and "get_ticket" for "mcp:crm:get_ticket".
func SplitName(tool string) (source, short string) {
	kind, rest, _ := strings.Cut(tool, ":")
	name, short, _ := strings.Cut(rest, ":")
	return kind + ":" + name, short
}
