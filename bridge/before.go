package bridge

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/drawbridge/drawbridge/actions"
)

// BeforeRead returns the read that the owner has declared for a write's tool, with its arguments filled in from the
// write's. It fails if there is none, or if it needs a value that the write lacks or takes from an earlier row.
func (b *Bridge) BeforeRead(write actions.Call) (read actions.Call, ok bool) {
	before := b.Rule(write.Tool).Before
	if before == nil {
		return actions.Call{}, false
	}
	for _, value := range before.Arguments {
		path, isFromWrite := strings.CutPrefix(value, "$arguments.")
		pointer := "/" + strings.ReplaceAll(path, ".", "/") + "/"
		fillsIt := func(ref actions.Reference) bool {
			return strings.HasPrefix(ref.At+"/", pointer) || strings.HasPrefix(pointer, ref.At+"/")
		}
		if isFromWrite && slices.ContainsFunc(write.References, fillsIt) {
			return actions.Call{}, false
		}
	}
	arguments, ok := fillArguments(before.Arguments, write.Arguments, "")
	if !ok {
		return actions.Call{}, false
	}
	encoded, err := json.Marshal(arguments)
	return actions.Call{Tool: siblingOf(write.Tool, before.Tool), Arguments: encoded}, err == nil
}

// siblingOf returns the full name of another tool of the same source.
func siblingOf(fullName, short string) string {
	kind, rest, _ := strings.Cut(fullName, ":")
	source, _, _ := strings.Cut(rest, ":")
	return kind + ":" + source + ":" + short
}
