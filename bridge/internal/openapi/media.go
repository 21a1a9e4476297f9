package openapi

import (
	"mime"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"
)

const (
	jsonType     = "application/json"
	formType     = "application/x-www-form-urlencoded"
	maxMediaType = 200
)

// The formats of a request's body.
const (
	formatJSON = "json"
	formatForm = "form"
	formatText = "text"
)

var (
	// textSubtypes are those of the types outside text/* that hold text. They may also follow a "+".
	textSubtypes = []string{"xml", "yaml", "x-yaml", "x-ndjson", "jsonl", "graphql", "sql", "javascript"}
	// wildcardTypes are what some generators write for a service that takes and gives JSON.
	wildcardTypes = []string{"*/*", "application/*", "application/*+json"}
)

// essence returns a media type in lower case and without its parameters, or "" if it is not valid.
func essence(mediaType string) string {
	if len(mediaType) > maxMediaType || !httpguts.ValidHeaderFieldValue(mediaType) {
		return ""
	}
	essence, _, _ := mime.ParseMediaType(mediaType) // a fault in the parameters still gives the type
	return essence
}

// subtypeOf returns what follows the last "/" or "+".
func subtypeOf(mediaType string) string {
	essence := essence(mediaType)
	return essence[strings.LastIndexAny(essence, "/+")+1:]
}

func isJSON(mediaType string) bool { return subtypeOf(mediaType) == "json" }

func isWildcard(mediaType string) bool { return slices.Contains(wildcardTypes, essence(mediaType)) }

func isText(mediaType string) bool {
	return strings.HasPrefix(essence(mediaType), "text/") || slices.Contains(textSubtypes, subtypeOf(mediaType))
}

// bodyPreferences has the kinds of body that can be sent, best first.
var bodyPreferences = []struct {
	matches func(mediaType string) bool
	format  string
}{
	{func(mediaType string) bool { return essence(mediaType) == jsonType }, formatJSON},
	{isJSON, formatJSON},
	{func(mediaType string) bool { return essence(mediaType) == formType }, formatForm},
	{isText, formatText},
	{isWildcard, formatJSON},
}

// chooseBody returns the best of the media types that are offered, and its format. That is "" if none can be sent.
func chooseBody(offered []string) (mediaType, format string) {
	for _, preference := range bodyPreferences {
		if i := slices.IndexFunc(offered, preference.matches); i >= 0 {
			return offered[i], preference.format
		}
	}
	return "", ""
}

// sentType returns the type that a header names for one that was chosen, which may have a wildcard.
func sentType(chosen string) string {
	switch {
	case isWildcard(chosen):
		return jsonType
	case essence(chosen) == "text/*":
		return "text/plain"
	}
	return chosen
}
