package openapi

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"strings"
	"unicode"
)

const maxName = 200

// name gives each operation a name of its own, which does not depend on the order of the description.
//
// Where several have one operationId, none of them keeps it. Otherwise a rule that the owner wrote for one operation
// could pass to another.
func (d *document) name(operations []*operation) {
	for _, op := range operations {
		op.name = cmp.Or(joinWords(op.own.text("operationId"), "_./-"), op.words())
	}
	for _, op := range sharingNames(operations) {
		d.warn("several operations are named %s, so each has its method and path added", op.name)
		op.name += "_" + op.words()
	}
	for _, op := range sharingNames(operations) {
		op.name += fmt.Sprintf("_%.4x", sha256.Sum256([]byte(op.method+" "+op.path)))
	}
}

// words returns the method and the path as in get_invoices_id.
func (op *operation) words() string {
	return joinWords(strings.ToLower(op.method)+" "+clip(op.path, maxName), "")
}

// joinWords puts an underscore between a text's words, which are made of letters, digits and the given marks.
func joinWords(text, marks string) string {
	separates := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune(marks, r)
	}
	return strings.Join(strings.FieldsFunc(clip(text, maxName), separates), "_")
}

// sharingNames returns the operations whose name is also another's.
func sharingNames(operations []*operation) (sharing []*operation) {
	uses := map[string]int{}
	for _, op := range operations {
		uses[op.name]++
	}
	for _, op := range operations {
		if uses[op.name] > 1 {
			sharing = append(sharing, op)
		}
	}
	return sharing
}

// clip returns the whole characters in a text's first bytes.
func clip(text string, bytes int) string {
	if len(text) <= bytes {
		return text
	}
	return strings.ToValidUTF8(text[:bytes], "")
}
