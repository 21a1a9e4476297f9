package effect

import (
	"regexp"
	"slices"
	"strings"

	"github.com/drawbridge/drawbridge/actions"
)

// This file reads what the names of tools and fields say, by the conventions of English APIs.

func setOf(words string) map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		set[word] = true
	}
	return set
}

var (
	changingVerbs = setOf("update set edit patch modify change write put replace save rename upsert overwrite")
	deletingVerbs = setOf("delete remove destroy drop purge erase trash")
	creatingVerbs = setOf("create add new insert send post append")
	listingVerbs  = setOf("list search find query")
	gettingVerbs  = setOf("get read fetch show view retrieve load describe lookup")
	prepositions  = setOf("by for from in of to with on at")
	// fillers at the end of a tool's name leave its noun as it is.
	fillers = setOf("or and all detail details content contents v1 v2 v3")

	// wrappers are fields that hold a record's own fields, or a listing's records.
	wrappers = setOf("data result results items records rows values value fields properties attributes patch changes " +
		"updates update set")
	// connections hold the records of whatever holds them, as in GraphQL.
	connections = setOf("nodes edges node")

	// scopes are arguments under which the same identifier means another record.
	scopes = setOf("repo repository table database db schema collection bucket org organization organisation workspace " +
		"tenant namespace project branch ref version revision sheet index environment env region account store")
	// typeScopes do the same where a tool's noun is vague.
	typeScopes = setOf("type kind model resource object sobject entity")
	vagueNouns = setOf("record row item object entity document resource entry node")
)

// identifierFields are those by which a record is named, the surest first.
var identifierFields = []string{"id", "uuid", "key", "number", "sku", "path", "uri", "url", "slug", "email", "name"}

var word = regexp.MustCompile(`[A-Z]+[a-z0-9]*|[a-z0-9]+`)

// wordsOf splits a name in any case, such as ticket_id or entityNames, into words in lower case.
func wordsOf(name string) []string {
	const maxName = 200
	if len(name) > maxName {
		return nil
	}
	words := word.FindAllString(name, -1)
	for i := range words {
		words[i] = strings.ToLower(words[i])
	}
	return words
}

// plain makes ticket_id and ticketId the same. It leaves a name in another script as it is.
func plain(name string) string { return strings.ToLower(separators.Replace(name)) }

var separators = strings.NewReplacer("_", "", "-", "")

func singular(noun string) string {
	hasSuffix := func(suffixes ...string) bool {
		return slices.ContainsFunc(suffixes, func(suffix string) bool { return strings.HasSuffix(noun, suffix) })
	}
	switch {
	case hasSuffix("ies"):
		return strings.TrimSuffix(noun, "ies") + "y"
	case hasSuffix("sses", "uses", "xes", "ches", "shes"):
		return strings.TrimSuffix(noun, "es")
	case hasSuffix("ss", "us", "is"):
		return noun
	}
	return strings.TrimSuffix(noun, "s")
}

// Plural returns the plural of a noun that a tool's name has given.
func Plural(noun string) string {
	switch {
	case consonantThenY.MatchString(noun):
		return strings.TrimSuffix(noun, "y") + "ies"
	case sibilant.MatchString(noun):
		return noun + "es"
	}
	return noun + "s"
}

var (
	consonantThenY = regexp.MustCompile(`[^aeiou]y$`)
	sibilant       = regexp.MustCompile(`(s|x|ch|sh)$`)
)

// nounOf returns the last word of a name, in the singular.
func nounOf(words []string) string {
	if len(words) == 0 {
		return ""
	}
	return singular(words[len(words)-1])
}

// An identifier is a name such as ticket_id, taken apart. noun is empty for a bare one, such as id.
type identifier struct{ noun, field string }

func identifierOf(name string) (_ identifier, isIdentifier bool) {
	words := wordsOf(name)
	field := nounOf(words)
	if !slices.Contains(identifierFields, field) {
		return identifier{}, false
	}
	return identifier{noun: nounOf(words[:len(words)-1]), field: field}, true
}

// isOf reports whether the identifier is that of a record of the given kind.
func (i identifier) isOf(noun string) bool { return i.noun == "" || i.noun == noun }

// parentOf returns "board" for a name such as board_id, which gives another record than one of the given kind.
// For any other name it returns "".
func parentOf(name, noun string) string {
	id, _ := identifierOf(name)
	if id.isOf(noun) || !slices.Contains([]string{"id", "uuid", "key", "number", "slug"}, id.field) {
		return ""
	}
	return id.noun
}

// scopeOf returns the scope that a name such as repo or project_id gives, or "".
func scopeOf(name, noun string) string {
	words := wordsOf(name)
	if id, isIdentifier := identifierOf(name); isIdentifier && id.noun != "" {
		words = words[:len(words)-1]
	}
	scope := nounOf(words)
	isVague := noun == "" || vagueNouns[noun]
	if scope != noun && (scopes[scope] || isVague && typeScopes[scope]) {
		return scope
	}
	return ""
}

// A toolName is what a tool's name says of it.
type toolName struct {
	// kind is what the tool does to an existing record.
	kind actions.EffectKind
	// nouns are the words that are no verbs, up to any preposition.
	nouns []string
	// creates says that the tool makes a record, and lists that it gives several.
	creates, lists bool
	// gets says that its verb is one for reading a single record.
	gets bool
}

func parseToolName(short string) toolName {
	var t toolName
	var changes, deletes, hasPreposition bool
	for _, w := range wordsOf(short) {
		if hasPreposition = prepositions[w]; hasPreposition {
			break
		}
		switch {
		case changingVerbs[w]:
			changes = true
		case deletingVerbs[w]:
			deletes = true
		case creatingVerbs[w]:
			t.creates = true
		case listingVerbs[w]:
			t.lists = true
		case gettingVerbs[w]:
			t.gets = true
		case !fillers[w]:
			t.nouns = append(t.nouns, w)
		}
	}
	if len(t.nouns) > 0 && t.noun() != t.nouns[len(t.nouns)-1] {
		t.lists = true
	}

	// remove_user_from_group deletes no user, but delete_user_by_id does.
	isAboutPart := hasPreposition && !slices.Contains(wordsOf(short), "by")
	switch {
	case isAboutPart, changes && deletes:
		t.kind = actions.Concerns
	case changes:
		t.kind = actions.Changes
		t.creates = false
	case deletes:
		t.kind = actions.Deletes
	default:
		t.kind = actions.Concerns
	}
	return t
}

func (t toolName) noun() string { return nounOf(t.nouns) }
