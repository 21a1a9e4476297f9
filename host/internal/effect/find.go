package effect

import (
	"bytes"
	"context"
	"encoding/json"
	"regexp"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/drawbridge/drawbridge/actions"
)

const (
	// maxDepth is how far into a result records are looked for.
	maxDepth = 8
	// maxCandidates is how many records may have one key. With more, the key is ambiguous.
	maxCandidates = 16
)

// Find returns, for each row, the records that it touches among some reads. It goes through each read once, and keeps
// only the records that some row names. room bounds the bytes of records that rows are compared with, since any
// number of rows can name one large record. Once that or ctx is used up, it finds no more.
// parameters returns the names of those that a tool takes.
func Find(
	ctx context.Context, rows []actions.Row, reads []Read, room int64, parameters func(tool string) []string,
) []Basis {
	f := finder{candidates: map[Key][]candidate{}, identifiers: map[string]*identifier{}, room: room}
	bases := make([]Basis, len(rows))
	if len(reads) == 0 {
		return bases
	}
	writes := make([]*write, len(rows))
	sources := map[string]bool{}
	for i, row := range rows {
		if ctx.Err() != nil {
			return bases
		}
		writes[i] = writeOf(row.Call)
		for _, key := range writes[i].keys {
			f.candidates[key] = []candidate{}
			sources[key.Source] = true
		}
	}
	for i, read := range reads {
		if source, _ := SplitName(read.Tool); sources[source] && ctx.Err() == nil && !canBeForged(read) {
			f.index(read, i)
		}
	}

	for i, w := range writes {
		for _, key := range w.keys {
			if ctx.Err() != nil { // a read that was passed over might have made a key ambiguous
				return bases
			}
			if match, isFound := f.choose(w, key); isFound && !w.leavesToDefault(match, parameters(rows[i].Tool)) {
				bases[i] = append(bases[i], match)
			}
		}
	}
	return bases
}

// leavesToDefault reports whether a read names a parent, such as a board, that the write could name and does not.
func (w *write) leavesToDefault(m Match, parameters []string) bool {
	return slices.ContainsFunc(objectOf(m.Arguments), func(asked member) bool {
		isIt := func(parameter string) bool { return plain(parameter) == asked.plainName }
		return parentOf(asked.name, m.Key.Noun) != "" && w.get(asked.name) == nil && slices.ContainsFunc(parameters, isIt)
	})
}

var (
	programArguments = setOf("sql statement graphql code script expression jq select projection template pipeline")
	looksLikeProgram = regexp.MustCompile(`(?i)[{}]|\b(select|return)\b`)
)

// canBeForged reports whether a read's arguments could dictate its result, as a SQL query or an echo can.
func canBeForged(read Read) bool {
	return slices.ContainsFunc(objectOf(read.Arguments), func(m member) bool {
		return programArguments[plain(m.name)] || looksLikeProgram.Match(m.value)
	})
}

type finder struct {
	// candidates has an entry for each key of a row.
	candidates map[Key][]candidate
	// identifiers remembers what names have been taken apart. A name that is no identifier has nil.
	identifiers map[string]*identifier
	room        int64
}

// A candidate is a record that has a key. read is the index of the read that gave it.
type candidate struct {
	Match
	read int
}

func (f *finder) add(key Key, read Read, index int, record json.RawMessage) {
	known, isWanted := f.candidates[key]
	if !isWanted || len(known) > maxCandidates {
		return
	}
	read.Result = record
	isRepeat := func(c candidate) bool {
		return c.Tool == read.Tool && bytes.Equal(c.Arguments, read.Arguments) && bytes.Equal(c.Result, record)
	}
	f.candidates[key] = append(slices.DeleteFunc(known, isRepeat), candidate{Match{Read: read, Key: key}, index})
}

func (f *finder) identifier(name string) *identifier {
	const maxRemembered = 10_000
	known, isKnown := f.identifiers[name]
	if isKnown {
		return known
	}
	if id, isIdentifier := identifierOf(name); isIdentifier {
		known = &id
	}
	if len(f.identifiers) < maxRemembered {
		f.identifiers[name] = known
	}
	return known
}

// index notes the records in a read.
func (f *finder) index(read Read, index int) {
	source, short := SplitName(read.Tool)
	name := parseToolName(short)
	s := scan{finder: f, dec: newDecoder(read.Result), read: read, index: index, source: source, lists: name.lists}

	asked := objectOf(read.Arguments)
	var own []member
	for _, m := range asked {
		id := f.identifier(m.name)
		if id != nil && slices.Contains([]string{"path", "uri", "url"}, id.field) && !name.lists {
			s.isDocument = true
		}
		if id != nil && id.isOf(name.noun()) && idOf(m.value) != "" {
			own = append(own, m)
		}
	}
	if len(own) == 1 && !name.lists {
		s.takeWhole(name.noun(), own[0], asked)
		s.isAskedFor = true
	}
	if !s.isDocument {
		s.value(name.noun(), true)
	}
}

// A scan is one pass through one result.
type scan struct {
	*finder
	dec    *jsontext.Decoder
	read   Read
	index  int
	source string
	// lists says that the tool gives several records of its kind.
	lists bool
	// isAskedFor says that the result is the record that the read's arguments name.
	isAskedFor bool
	// isDocument says that the result is the content of a file or a page, in which anything may stand.
	isDocument bool
}

// takeWhole notes a result as the record that one of the read's arguments names.
func (s *scan) takeWhole(noun string, by member, asked object) {
	// Such as read_file(path, head=5), which gives only a part of it.
	mayBePartial := func(m member) bool {
		isSwitch := kindOf(m.value) == 't' || kindOf(m.value) == 'f'
		return m.name != by.name && !isSwitch && s.identifier(m.name) == nil &&
			scopeOf(m.name, noun) == "" && plain(m.name) != "owner"
	}
	record := unwrap(s.read.Result, noun)
	kind := kindOf(record)
	if slices.ContainsFunc(asked, mayBePartial) || kind != '{' && kind != '"' {
		return
	}

	key := Key{Source: s.source, Noun: noun, Field: s.identifier(by.name).field, Value: idOf(by.value)}
	keys := []Key{key}
	for _, m := range objectOf(record) {
		id := s.identifier(m.name)
		switch {
		case id == nil || !id.isOf(noun) || s.isDocument:
		case id.field != key.Field:
			keys = append(keys, Key{Source: s.source, Noun: noun, Field: id.field, Value: idOf(m.value)})
		case idOf(m.value) != key.Value: // the server has given another record than the one asked for
			return
		}
	}
	for _, key := range keys {
		s.add(key, s.read, s.index, record)
	}
}

// unwrap returns the record in a result such as {"ticket": {…}}.
func unwrap(result json.RawMessage, noun string) json.RawMessage {
	if members := objectOf(result); len(members) == 1 && isWrapper(members[0], noun) {
		return members[0].value
	}
	return result
}

// value goes through the next value, whose records are of the given kind. isOuter says that it is the result itself,
// or is held only by wrappers. It reports whether the scan can go on.
func (s *scan) value(noun string, isOuter bool) bool {
	kind := s.dec.PeekKind()
	switch {
	case s.dec.StackDepth() >= maxDepth:
	case kind == '{':
		return s.object(noun, isOuter)
	case kind == '[' && (s.lists || !isOuter): // the list that get_order gives is not one of orders
		_, _ = s.dec.ReadToken()
		for s.dec.PeekKind() != ']' {
			if !s.value(noun, false) {
				return false
			}
		}
		_, err := s.dec.ReadToken()
		return err == nil
	}
	return s.dec.SkipValue() == nil
}

func (s *scan) object(noun string, isOuter bool) bool {
	_, _ = s.dec.ReadToken()
	start := s.dec.InputOffset() - 1
	var keys []Key
	for s.dec.PeekKind() != '}' {
		token, err := s.dec.ReadToken()
		if err != nil {
			return false
		}
		name := token.String()
		if kind := s.dec.PeekKind(); kind == '{' || kind == '[' {
			if !s.nested(name, noun, isOuter) {
				return false
			}
			continue
		}
		value, err := s.dec.ReadValue()
		if err != nil {
			return false
		}
		if id := s.identifier(name); id != nil && id.isOf(noun) && len(keys) < len(identifierFields) {
			keys = append(keys, Key{Source: s.source, Noun: noun, Field: id.field, Value: idOf(json.RawMessage(value))})
		}
	}
	if _, err := s.dec.ReadToken(); err != nil {
		return false
	}

	// The outer object of a listing is no record, and one that was asked for has been taken whole.
	if !isOuter || !s.lists && !s.isAskedFor {
		for _, key := range keys {
			s.add(key, s.read, s.index, s.read.Result[start:s.dec.InputOffset()])
		}
	}
	return true
}

// nested goes through the value of a field of an object. The field's name gives the kind of its records.
func (s *scan) nested(name, outerNoun string, isOuter bool) bool {
	noun := nounOf(wordsOf(name))
	isOwnKind := noun == outerNoun && s.dec.PeekKind() == '{' && !s.lists
	if connections[name] || isOuter && (wrappers[name] || isOwnKind) {
		return s.value(outerNoun, isOuter)
	}
	if noun == "" { // a name with no words must not pass for a tool with no noun
		return s.dec.SkipValue() == nil
	}
	return s.value(noun, false)
}

// choose returns the record that a write means by a key. Of several reads that agree on it, it takes the fullest.
func (f *finder) choose(w *write, key Key) (best Match, isFound bool) {
	if len(f.candidates[key]) > maxCandidates {
		return Match{}, false
	}
	var fitting []candidate
	for _, c := range f.candidates[key] {
		f.room -= int64(len(c.Result) * len(f.candidates[key]))
		if f.room < 0 {
			return Match{}, false
		}
		if !w.fits(c.Match) {
			continue
		}
		if slices.ContainsFunc(fitting, func(other candidate) bool { return disagree(w, c, other) }) {
			return Match{}, false
		}
		fitting = append(fitting, c)
		if len(c.Result) >= len(best.Result) {
			best = c.Match
		}
	}
	return best, fitting != nil
}

// disagree reports whether two candidates may be different records, or differ in what the reviewer would be shown.
func disagree(w *write, a, b candidate) bool {
	first, second := objectOf(a.Result), objectOf(b.Result)
	if a.read == b.read || first == nil || second == nil {
		return !equal(a.Result, b.Result)
	}
	return slices.ContainsFunc(first, func(m member) bool {
		_, isIdentifier := identifierOf(m.name)
		matters := w.kind == actions.Deletes || isIdentifier || w.get(m.name) != nil ||
			slices.Contains(nameFields, plain(m.name)) || slices.Contains(stateFields, plain(m.name))
		other := second.get(m.name)
		return matters && other != nil && !equal(m.value, other)
	})
}
