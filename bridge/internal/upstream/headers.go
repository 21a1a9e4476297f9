package upstream

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"math"
	"net/http"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"
)

const (
	sessionHeader = "Mcp-Session-Id"
	versionHeader = "Mcp-Protocol-Version"

	// mirroringVersion is the first revision in which a schema can ask for an argument to be repeated in a header.
	mirroringVersion = "2026-07-28"
	mirrorKeyword    = "x-mcp-header"
	maxSafeInteger   = 1<<53 - 1
)

// mirroredHeaders returns the headers that a schema asks for. go-sdk sets them only from its own copy of the list of
// tools, which it lacks on a new connection and during a refresh.
func mirroredHeaders(schema, arguments json.RawMessage) http.Header {
	if !bytes.Contains(schema, []byte(mirrorKeyword)) {
		return nil
	}
	var root, value any
	if json.Unmarshal(schema, &root) != nil || json.Unmarshal(arguments, &value) != nil {
		return nil
	}
	header := http.Header{}
	mirror(header, root, value)
	return header
}

// mirror sets the header that a schema asks for its value, and then those that its properties ask for.
func mirror(header http.Header, schema, value any) {
	keywords, _ := schema.(map[string]any)
	name, _ := keywords[mirrorKeyword].(string)
	text, isPrimitive := headerText(value)
	if isPrimitive && httpguts.ValidHeaderFieldName(name) {
		header.Set("Mcp-Param-"+name, text)
	}
	properties, _ := keywords["properties"].(map[string]any)
	members, _ := value.(map[string]any)
	for property, member := range members {
		if properties[property] != nil {
			mirror(header, properties[property], member)
		}
	}
}

func headerText(value any) (text string, isPrimitive bool) {
	switch value := value.(type) {
	case bool:
		return strconv.FormatBool(value), true
	case float64:
		isSafeInteger := value == math.Trunc(value) && math.Abs(value) <= maxSafeInteger
		return strconv.FormatInt(int64(value), 10), isSafeInteger
	case string:
		return encodeHeader(value), true
	}
	return "", false
}

// encodeHeader wraps a text that a header could not carry exactly.
func encodeHeader(text string) string {
	const prefix, suffix = "=?base64?", "?="
	isPrintable := !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' })
	looksWrapped := strings.HasPrefix(text, prefix) && strings.HasSuffix(text, suffix)
	if isPrintable && !looksWrapped && text == strings.TrimSpace(text) {
		return text
	}
	return prefix + base64.StdEncoding.EncodeToString([]byte(text)) + suffix
}
