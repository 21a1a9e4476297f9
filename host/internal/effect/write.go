package effect

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/drawbridge/drawbridge/actions"
)

// maxRecords bounds the records of one row.
const maxRecords = 50

// A write is a row, as its tool's name and its arguments explain it.
type write struct {
	source, noun string
	kind         actions.EffectKind
	// arguments has the members of a wrapper, such as "fields", in place of the wrapper.
	arguments []argument
	// verb is what the tool's name says that it does, whether or not its record is known.
	verb actions.EffectKind
	// keys name the records that it touches. keysOmitted counts those past maxRecords.
	keys        []Key
	keysOmitted int
	// isWhole is false if it has more arguments than are looked at.
	isWhole bool
}

// An argument has no value if a reference fills any of it.
type argument struct {
	member
	// path is its name, after that of any wrapper.
	path string
	// identifies says that it gave some of the write's keys, which have the noun keyNoun.
	identifies bool
	keyNoun    string
}

func writeOf(call actions.Call) *write {
	source, short := SplitName(call.Tool)
	name := parseToolName(short)
	w := &write{source: source, kind: name.kind, noun: name.noun()}
	w.readArguments(call)

	// update_ticket_status(id, status) is about a ticket, and remove_ticket_tag(id, tag) deletes none.
	isArgument := func(a argument) bool { return nounOf(wordsOf(a.name)) == w.noun && kindOf(a.value) != '{' }
	isAboutField := w.noun != "" && slices.ContainsFunc(w.arguments, isArgument)
	if isAboutField {
		w.noun = nounOf(name.nouns[:len(name.nouns)-1])
		if w.kind == actions.Deletes {
			w.kind = actions.Concerns
		}
	}

	if string(w.get("dry_run")) == "true" {
		w.kind = actions.Concerns
	}
	w.verb = w.kind

	if !name.creates && w.takeOwnKeys() {
		return w
	}
	w.takeOtherKeys()
	// set_status(ticket_id, status) changes the ticket, but add_comment(ticket_id, body) sets none of its fields.
	if isAboutField && w.noun == "" && len(w.keys) == 1 {
		w.noun = w.keys[0].Noun
	} else {
		w.kind = actions.Concerns
	}
	return w
}

func (w *write) readArguments(call actions.Call) {
	add := func(m member, path, pointer string) {
		if len(w.arguments) == maxMembers {
			w.isWhole = false
			return
		}
		isFilled := func(ref actions.Reference) bool { return strings.HasPrefix(ref.At+"/", pointer+"/") }
		if slices.ContainsFunc(call.References, isFilled) {
			m.value = nil
		}
		w.arguments = append(w.arguments, argument{member: m, path: path})
	}
	members, isWhole := membersOf(call.Arguments)
	w.isWhole = isWhole
	for _, m := range members {
		pointer := "/" + pointerToken.Replace(m.name)
		if !isWrapper(m, w.noun) {
			add(m, m.name, pointer)
			continue
		}
		inner, isWhole := membersOf(m.value)
		w.isWhole = w.isWhole && isWhole
		for _, field := range inner {
			add(field, m.name+"."+field.name, pointer+"/"+pointerToken.Replace(field.name))
		}
	}
}

var pointerToken = strings.NewReplacer("~", "~0", "/", "~1")

// isWrapper reports whether a member only holds the fields of a record of the given kind.
func isWrapper(m member, noun string) bool {
	name := plain(m.name)
	return kindOf(m.value) == '{' && (wrappers[name] || name == noun)
}

// takeOwnKeys finds the surest argument that identifies what the tool is named for, and reports whether there is one.
func (w *write) takeOwnKeys() bool {
	best, bestRank := -1, len(identifierFields)
	for i, a := range w.arguments {
		id, isIdentifier := identifierOf(a.name)
		if rank := slices.Index(identifierFields, id.field); isIdentifier && id.isOf(w.noun) && rank < bestRank {
			best, bestRank = i, rank
		}
	}
	if best < 0 {
		return false
	}
	// With two, as in {"id": 4, "fields": {"id": 3}}, it is not known which names the record.
	isRival := func(a argument) bool {
		id, _ := identifierOf(a.name)
		return id.field == identifierFields[bestRank] && id.isOf(w.noun) && !equal(a.value, w.arguments[best].value)
	}
	if slices.ContainsFunc(w.arguments, isRival) {
		return true
	}
	w.addKeys(&w.arguments[best], w.noun, identifierFields[bestRank])
	return true
}

// takeOtherKeys finds the arguments that name a kind of record with their identifier, such as order_id.
func (w *write) takeOtherKeys() {
	for i, a := range w.arguments {
		if id, isIdentifier := identifierOf(a.name); isIdentifier && id.noun != "" && id.noun != w.noun {
			w.addKeys(&w.arguments[i], id.noun, id.field)
		}
	}
}

// addKeys takes an argument that is one identifier, or a list of them.
func (w *write) addKeys(a *argument, noun, field string) {
	values := []member{a.member}
	if kindOf(a.value) == '[' {
		var isWhole bool
		values, isWhole = membersOf(a.value)
		w.isWhole = w.isWhole && isWhole
	}
	a.identifies = true
	a.keyNoun = noun
	for _, m := range values {
		if value := idOf(m.value); value != "" && len(w.keys) < maxRecords {
			w.keys = append(w.keys, Key{Source: w.source, Noun: noun, Field: field, Value: value})
		} else {
			w.keysOmitted++
		}
	}
}

// fits reports whether a record that has one of the write's keys is in the write's scope too. Row 17 of the table
// users is not row 17 of the table tickets.
func (w *write) fits(m Match) bool {
	asked, record := objectOf(m.Arguments), objectOf(m.Result)
	noun := m.Key.Noun
	disagrees := func(a argument) bool {
		isKey := a.identifies && a.keyNoun == noun
		return !isKey && !w.agrees(a, noun, asked, record)
	}
	lacksScope := func(m member) bool { return scopeOf(m.name, noun) != "" && w.get(m.name) == nil }
	return w.isWhole && !slices.ContainsFunc(w.arguments, disagrees) && !slices.ContainsFunc(asked, lacksScope)
}

// agrees reports whether one of the write's other arguments leaves it possible that a record is the one that it means.
// asked has the arguments of the read that gave the record.
func (w *write) agrees(a argument, noun string, asked, record object) bool {
	inRead, inRecord := asked.get(a.name), record.get(a.name)
	isScope := scopeOf(a.name, noun) != ""
	parent := parentOf(a.name, noun)
	switch {
	case inRead != nil && equal(inRead, a.value):
		return true
	case inRead != nil: // a listing may be filtered by a field that the write then sets
		return inRecord != nil && !isScope && parent == "" && a.plainName != "owner"
	case inRecord != nil && equal(inRecord, a.value):
		return true
	case isScope:
		return false
	case parent == "":
		return true
	case w.kind == actions.Changes: // it may set the record's own field, as assignee_id does
		return inRecord != nil || record.get(parent) != nil
	}
	return a.identifies && inRecord == nil
}

// forDeclared returns the write as a declared read explains it. The owner has vouched for the record, and the
// arguments that the read takes are those that identify it.
func (w write) forDeclared(m Match) *write {
	asked := objectOf(m.Arguments)
	w.kind = w.verb
	w.arguments = slices.Clone(w.arguments)
	w.keys = nil
	w.keysOmitted = 0
	for i, a := range w.arguments {
		isAsked := func(m member) bool { return a.value != nil && equal(m.value, a.value) }
		own := asked.get(a.name)
		w.arguments[i].identifies = slices.ContainsFunc(asked, isAsked) && (own != nil || a.identifies)
		if value := idOf(a.value); w.arguments[i].identifies && value != "" && scopeOf(a.name, w.noun) == "" {
			id, _ := identifierOf(a.name)
			w.keys = append(w.keys, Key{Source: w.source, Noun: cmp.Or(id.noun, w.noun), Field: id.field, Value: value})
		}
	}
	return &w
}

func (w *write) get(name string) json.RawMessage {
	name = plain(name)
	for _, a := range w.arguments {
		if a.plainName == name {
			return a.value
		}
	}
	return nil
}
