package effect

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/host/display"
)

// These bound one effect.
const (
	maxChanges = 30
	maxHolds   = 12
	// maxValue bounds a value that a record holds, and maxLabel its name and the arguments of its read.
	maxValue = 400
	maxLabel = 120
	// shortValue is the size up to which two values are shown whole. Longer ones are compared word by word.
	shortValue = 80
)

var (
	// nameFields are those by which a person knows a record, the best first.
	nameFields  = []string{"title", "name", "subject", "summary", "displayname", "fullname", "label", "email", "filename"}
	stateFields = []string{"status", "state"}
	// textFields are what a write calls the whole text of something.
	textFields = setOf("content contents text body data value")
)

// Describe returns the effect of each row, or nil where nothing is known or ctx has ended. It leaves out any match that
// no longer fits its row, as after an edit.
func Describe(ctx context.Context, rows []actions.Row, bases []Basis) []*actions.Effect {
	effects := make([]*actions.Effect, len(rows))
	earlier := earlierWrites{first: map[Key]int{}, fileNames: map[string]bool{}, unknownIn: map[string]bool{}}
	for i, row := range rows {
		if ctx.Err() != nil {
			break
		}
		w := writeOf(row.Call)
		if len(bases[i]) == 1 && bases[i][0].IsDeclared && bases[i][0].Failure == "" {
			w = w.forDeclared(bases[i][0])
		}
		touched := slices.Clone(w.keys)
		for _, match := range bases[i] { // another row may name the same record by another of its identifiers
			touched = append(touched, aliasesOf(match)...)
		}
		for j, key := range touched {
			if key.Field == "path" {
				touched[j].Value = path.Clean(key.Value)
			}
		}

		e := w.describe(bases[i], earlier.firstRow(touched))
		if e != nil && e.Kind == actions.ChangesNothing && earlier.mayHaveChanged(w.source, touched) {
			e.Kind = actions.Concerns
			e.Covers = nil
		}
		effects[i] = e
		earlier.add(i+1, w.source, touched, e)
	}
	return effects
}

// earlierWrites is what is known of the rows before one.
type earlierWrites struct {
	// first has the first row that touches each record.
	first map[Key]int
	// fileNames has the last part of each path, since two paths may lead to one file.
	fileNames map[string]bool
	// unknownIn has the sources in which some row does what is not known.
	unknownIn map[string]bool
}

func (e earlierWrites) add(n int, source string, touched []Key, effect *actions.Effect) {
	for _, key := range touched {
		e.first[key] = cmp.Or(e.first[key], n)
		if key.Field == "path" {
			e.fileNames[path.Base(key.Value)] = true
		}
	}
	if effect == nil || effect.Kind == actions.Concerns || effect.RecordsOmitted > 0 {
		e.unknownIn[source] = true
	}
}

// firstRow returns the first row that touches any of some records, or 0.
func (e earlierWrites) firstRow(keys []Key) (row int) {
	for _, key := range keys {
		if n := e.first[key]; n != 0 && (row == 0 || n < row) {
			row = n
		}
	}
	return row
}

func (e earlierWrites) mayHaveChanged(source string, keys []Key) bool {
	mayBeSameFile := func(key Key) bool { return key.Field == "path" && e.fileNames[path.Base(key.Value)] }
	return e.unknownIn[source] || slices.ContainsFunc(keys, mayBeSameFile)
}

func aliasesOf(match Match) (keys []Key) {
	if match.IsDeclared {
		return []Key{{Source: match.Tool, Value: string(match.Arguments)}}
	}
	for _, m := range objectOf(match.Result) {
		if id, isIdentifier := identifierOf(m.name); isIdentifier && id.isOf(match.Key.Noun) && id.field != "name" {
			keys = append(keys, Key{match.Key.Source, match.Key.Noun, id.field, idOf(m.value)})
		}
	}
	return slices.DeleteFunc(keys, func(key Key) bool { return key.Value == "" })
}

// describe returns the write's effect. earlierRow, if not 0, also writes to one of its records.
func (w *write) describe(basis Basis, earlierRow int) *actions.Effect {
	basis = slices.DeleteFunc(slices.Clone(basis), func(m Match) bool {
		return !m.IsDeclared && (!slices.Contains(w.keys, m.Key) || !w.fits(m))
	})
	if len(basis) == 1 && basis[0].Failure != "" {
		return &actions.Effect{Kind: actions.Concerns, Unread: basis[0].Failure}
	}
	e := &actions.Effect{Kind: w.kind}
	if w.kind == actions.Changes {
		w.addReplacements(e)
	}
	isDeclared := len(basis) > 0 && basis[0].IsDeclared
	if len(basis) == 0 || e.Changes != nil && !isDeclared {
		return w.describeWithoutRead(e)
	}
	if isDeclared && w.isAnotherRecord(basis[0]) {
		return &actions.Effect{Kind: actions.Concerns, Unread: "its read gave another record than the one asked for"}
	}
	if !isDeclared {
		e.RecordsOmitted = len(w.keys) - len(basis) + w.keysOmitted
	}
	switch {
	case earlierRow != 0:
		e.Caveat = fmt.Sprintf("row %d writes to it first", earlierRow)
	case slices.ContainsFunc(basis, func(m Match) bool { return m.IsStale }):
		e.Caveat = "the run has written to this source since that read"
	}

	isOneRecord := len(basis) == 1 && e.RecordsOmitted == 0
	comparedAll := false
	if w.kind == actions.Changes && isOneRecord {
		comparedAll = w.addChanges(e, basis[0])
	}
	switch {
	case w.kind != actions.Changes || e.Changes != nil:
	case comparedAll && e.Caveat == "":
		e.Kind = actions.ChangesNothing
	default:
		e.Kind = actions.Concerns
	}

	for _, match := range basis {
		e.Records = append(e.Records, w.record(match, e.Kind))
	}
	if e.Kind == actions.Concerns || e.Caveat != "" { // what is the same now may not be by then
		e.Covers = nil
	}
	if e.RecordsOmitted == 0 && w.isWhole && (!isDeclared || len(w.keys) == 1) {
		w.coverIdentifiers(e)
	}
	return e
}

// isAnotherRecord reports whether a declared read's record has another identifier than the write's.
func (w *write) isAnotherRecord(match Match) bool {
	fields := fieldsOf(w.recordIn(match))
	return slices.ContainsFunc(w.arguments, func(a argument) bool {
		asked, given := idOf(a.value), idOf(fields.get(a.name))
		return a.identifies && asked != "" && given != "" && !strings.EqualFold(asked, given)
	})
}

// describeWithoutRead has something to show only for a write whose own arguments say what it replaces.
func (w *write) describeWithoutRead(e *actions.Effect) *actions.Effect {
	if e.Changes == nil || len(w.keys) != 1 || w.keysOmitted > 0 {
		return nil
	}
	e.Records = []actions.Record{{Kind: w.noun, ID: actions.Clip(w.keys[0].Value, maxLabel)}}
	w.coverIdentifiers(e)
	return e
}

func (w *write) coverIdentifiers(e *actions.Effect) {
	isLong := func(key Key) bool { return len(key.Value) > maxLabel }
	for _, a := range w.arguments {
		if a.identifies && !slices.ContainsFunc(w.keys, isLong) {
			e.Covers = append(e.Covers, a.path)
		}
	}
}

// recordIn returns a match's record. A declared read may give it inside a wrapper, or as a list of one.
func (w *write) recordIn(match Match) json.RawMessage {
	record := match.Result
	if !match.IsDeclared {
		return record
	}
	const maxWrappers = 3
	for range maxWrappers {
		members, _ := membersOf(record)
		if len(members) != 1 {
			break
		}
		only := members[0]
		holdsRecord := kindOf(record) == '[' || wrappers[only.plainName] || nounOf(wordsOf(only.name)) == w.noun
		if kind := kindOf(only.value); !holdsRecord || kind != '{' && kind != '[' {
			break
		}
		record = only.value
	}
	return record
}

// fieldsOf returns a record's fields, with the members of a wrapper in place of the wrapper.
func fieldsOf(record json.RawMessage) (fields object) {
	for _, m := range objectOf(record) {
		if isWrapper(m, "") {
			fields = append(fields, objectOf(m.value)...)
		} else {
			fields = append(fields, m)
		}
	}
	return fields
}

// addChanges compares the write's arguments with a record. It reports whether it could compare all that the write sets.
func (w *write) addChanges(e *actions.Effect, match Match) (comparedAll bool) {
	record := w.recordIn(match)
	fields := fieldsOf(record)
	asked := objectOf(match.Arguments)
	compared, uncompared := 0, 0
	for _, a := range w.arguments {
		isReadsScope := scopeOf(a.name, w.noun) != "" && equal(asked.get(a.name), a.value)
		if a.identifies || isReadsScope {
			continue
		}
		old := oldValue(a, record, fields)
		// A server puts this character for bytes that are not UTF-8, so the same text may be other bytes.
		isLossy := equal(old, a.value) && bytes.ContainsRune(canonical(old), utf8.RuneError)
		if old == nil || a.value == nil || isLossy || len(e.Changes) >= maxChanges {
			uncompared++
			continue
		}
		compared++
		change, isChanged := compare(a.path, old, a.value)
		if isChanged {
			e.Changes = append(e.Changes, change)
		}
		if showsAll(change.TextDiff) {
			e.Covers = append(e.Covers, a.path)
		}
	}
	return compared > 0 && uncompared == 0 && w.isWhole
}

// oldValue returns what an argument would replace in a record, or nil.
func oldValue(a argument, record json.RawMessage, fields object) json.RawMessage {
	if old := fields.get(a.name); old != nil {
		return old
	}
	if words := wordsOf(a.name); len(words) > 1 && words[0] == "new" {
		return fields.get(strings.Join(words[1:], ""))
	}
	if !textFields[plain(a.name)] || kindOf(a.value) != '"' {
		return nil
	}
	if kindOf(record) == '"' {
		return record
	}
	if len(fields) == 1 && textFields[plain(fields[0].name)] {
		return fields[0].value
	}
	return nil
}

func compare(field string, was, now json.RawMessage) (change actions.FieldChange, isChanged bool) {
	change.Field = actions.Clip(field, maxLabel)
	wasText, wasIsText := stringOf(was)
	nowText, nowIsText := stringOf(now)
	areTexts := wasIsText && nowIsText
	if areTexts && wasText == nowText || !areTexts && equal(was, now) {
		return change, false
	}
	isShort := max(len(was), len(now)) <= shortValue && !strings.Contains(wasText+nowText, "\n")
	switch {
	case isShort:
		change.Was = string(canonical(was))
		change.Now = string(canonical(now))
	case areTexts:
		change.TextDiff = display.Diff(wasText, nowText)
	default:
		change.TextDiff = display.Diff(indented(was), indented(now))
	}
	return change, true
}

// indented puts each member of a value on a line of its own.
func indented(value json.RawMessage) string {
	text := canonical(value).Clone()
	_ = text.Indent(jsontext.WithIndent("")) // on failure it stays on one line
	return string(text)
}

func showsAll(diff actions.TextDiff) bool {
	return diff.EditsOmitted == 0 && !slices.ContainsFunc(diff.Edits, func(e actions.TextEdit) bool { return e.Cut })
}

// addReplacements describes the arguments that say what to replace with what, such as oldText and newText. They may be
// the write's own, or those of each item of a list.
func (w *write) addReplacements(e *actions.Effect) {
	var own object
	for _, a := range w.arguments {
		own = append(own, a.member)
		if kindOf(a.value) != '[' {
			continue
		}
		items, isWhole := membersOf(a.value)
		var was, now []string
		for _, item := range items {
			pair := objectOf(item.value)
			if r, isFound := replacementIn(pair); isFound && len(pair) == 2 {
				was = append(was, r.was)
				now = append(now, r.now)
			}
		}
		if isWhole && len(items) > 0 && len(was) == len(items) {
			addReplacement(e, a.path, was, now, a.path)
		}
	}
	if r, isFound := replacementIn(own); isFound {
		addReplacement(e, r.names[1], []string{r.was}, []string{r.now}, r.names[:]...)
	}
}

func addReplacement(e *actions.Effect, field string, was, now []string, covers ...string) {
	diff := display.DiffPairs(was, now)
	if diff.Edits == nil {
		return
	}
	for i := range diff.Edits {
		diff.Edits[i].Line = 0 // where the old text stands in the whole is not known
	}
	e.Changes = append(e.Changes, actions.FieldChange{Field: actions.Clip(field, maxLabel), TextDiff: diff})
	if showsAll(diff) {
		e.Covers = append(e.Covers, covers...)
	}
}

type replacement struct {
	was, now string
	names    [2]string
}

var replacedTexts = setOf("text string str")

func replacementIn(o object) (_ replacement, isFound bool) {
	for _, old := range o {
		what, isOld := strings.CutPrefix(old.plainName, "old")
		if !isOld || !replacedTexts[what] {
			continue
		}
		i := slices.IndexFunc(o, func(m member) bool { return m.plainName == "new"+what })
		if i < 0 {
			continue
		}
		was, wasIsText := stringOf(old.value)
		now, nowIsText := stringOf(o[i].value)
		return replacement{was: was, now: now, names: [2]string{old.name, o[i].name}}, wasIsText && nowIsText
	}
	return replacement{}, false
}

// record describes a match. It has all that a record holds if that goes, or if the owner has declared the read and
// nothing can be compared. Otherwise it has the record's state, unless the row sets that.
func (w *write) record(match Match, kind actions.EffectKind) actions.Record {
	value := w.recordIn(match)
	fields := fieldsOf(value)
	key := match.Key
	if match.IsDeclared && len(w.keys) == 1 {
		key = w.keys[0]
	}
	r := actions.Record{
		Kind: key.Noun,
		ID:   actions.Clip(key.Value, maxLabel),
		From: &actions.Origin{
			Tool:      match.Tool,
			Arguments: actions.Clip(string(match.Arguments), maxLabel),
			Line:      match.Line,
		},
	}
	for _, field := range nameFields {
		if name := idOf(fields.get(field)); name != "" && name != key.Value {
			r.Name = actions.Clip(name, maxLabel)
			break
		}
	}

	showsWhole := kind == actions.Deletes || kind == actions.Concerns && match.IsDeclared
	if showsWhole && fields == nil {
		r.Holds, r.HoldsOmitted = contentOf(value)
	}
	for _, m := range fields {
		isState := slices.Contains(stateFields, plain(m.name)) && (kind == actions.Concerns || w.get(m.name) == nil)
		isInLabel := key.Value != "" && idOf(m.value) == key.Value && nounOf(wordsOf(m.name)) == key.Field
		switch {
		case !isState && !showsWhole, isInLabel:
		case len(r.Holds) == maxHolds:
			r.HoldsOmitted++
		default:
			r.Holds = append(r.Holds, fieldOf(m.name, m.value))
		}
	}
	return r
}

func fieldOf(name string, value json.RawMessage) actions.Field {
	if len(value) <= 4*maxValue { // a longer one is cut anyway
		value = json.RawMessage(canonical(value))
	}
	return actions.Field{Name: actions.Clip(name, maxLabel), Value: actions.Clip(string(value), maxValue)}
}

// contentOf describes a result that is no object. A list has its length, and its first items.
func contentOf(value json.RawMessage) (holds []actions.Field, omitted int) {
	if kindOf(value) != '[' {
		return []actions.Field{fieldOf("content", value)}, 0
	}
	const maxItems = 3
	items, isWhole := membersOf(value)
	count := fmt.Sprint(len(items))
	if !isWhole {
		count = "more than " + count
	}
	holds = []actions.Field{{Name: "items", Value: count}}
	for i, item := range items[:min(len(items), maxItems)] {
		holds = append(holds, fieldOf(fmt.Sprintf("[%d]", i), item.value))
	}
	return holds, max(len(items)-maxItems, 0)
}
