package openapi

import (
	"encoding/json"
	"net/http"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/drawbridge/drawbridge/bridge/internal/declared"
	"github.com/drawbridge/drawbridge/bridge/tool"
	"github.com/drawbridge/drawbridge/bridge/web"
)

// resultOf returns what a script gets for a successful reply.
func resultOf(request tool.Request, method string, reply web.Reply) (tool.Value, *tool.Error) {
	mediaType := reply.Header.Get("Content-Type")
	hasCharset := strings.Contains(strings.ToLower(mediaType), "charset=")
	switch {
	case method == http.MethodHead:
		return headersOf(reply.Header), nil
	case len(reply.Body) == 0, mediaType == "", isJSON(mediaType):
		return declared.ResultOf(request, reply.Body)
	case (isText(mediaType) || hasCharset) && utf8.Valid(reply.Body):
		return tool.Value{JSON: tool.ValueOf(strings.TrimPrefix(string(reply.Body), "\ufeff"))}, nil
	}
	return bytesOf(mediaType, reply.Body), nil
}

// headersOf returns a reply's headers by their names in lower case. A cookie is a credential, and is left out.
func headersOf(header http.Header) tool.Value {
	headers := map[string]string{}
	for name, values := range header {
		headers[strings.ToLower(name)] = strings.Join(values, ", ")
	}
	delete(headers, "set-cookie")
	text, _ := json.Marshal(headers) // strings cannot fail
	return tool.Value{JSON: text}
}

// bytesOf returns a list of one binary block, as for an MCP tool that gives a file.
func bytesOf(mediaType string, data []byte) tool.Value {
	type block struct {
		Type     string `json:"type"`
		MIMEType string `json:"mimeType"`
		Data     []byte `json:"data"`
	}
	text, _ := json.Marshal([]block{{Type: "resource", MIMEType: mediaType, Data: data}}) // these cannot fail
	return tool.Value{JSON: text, Binary: []int{0}, Envelope: tool.Envelope{Origin: tool.FromBlocks}}
}

// redirectAdvice matches what [web.Refusal] says of a 3xx. Its groups are the status, and any address.
var redirectAdvice = regexp.MustCompile("(?s)^(answered HTTP 3.*?): redirects are not followed(?:.*`url: ([^`]*)`)?")

// withoutRedirectAdvice rewords a refusal that tells the owner to put a redirect's address in the config. That is right
// for a source with one address, and wrong for one operation among many.
func withoutRedirectAdvice(message string) string {
	groups := redirectAdvice.FindStringSubmatch(message)
	switch {
	case groups == nil:
		return message
	case groups[2] == "":
		return groups[1]
	}
	return groups[1] + ", which points to " + groups[2] + "; redirects are not followed"
}
