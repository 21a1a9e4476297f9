package upstream

import (
	"bytes"
	"cmp"
	"encoding/json"
	"iter"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/drawbridge/drawbridge/bridge/tool"
)

// A verdict is the part of a tool result that says how the call went.
type verdict struct {
	IsError bool

	// Signs of a call that has not finished.
	ResultType                        string
	Task, InputRequests, RequestState json.RawMessage
}

func (v verdict) isUnfinished() bool {
	hasOtherType := v.ResultType != "" && v.ResultType != "complete"
	return hasOtherType || slices.ContainsFunc([]json.RawMessage{v.Task, v.InputRequests, v.RequestState}, present)
}

// isSuccess reports whether a result, or its outline, says that the call succeeded, whatever is wrong with the rest.
func isSuccess(result json.RawMessage) bool {
	var v *verdict
	return json.Unmarshal(result, &v) == nil && v != nil && !v.IsError && !v.isUnfinished()
}

type callResult struct {
	verdict
	Content           []json.RawMessage
	StructuredContent json.RawMessage
}

// A block is one item of a result's content, as a server sends it.
type block struct {
	Type     string
	Text     *string
	Data     *[]byte
	Blob     *[]byte
	MIMEType string
	URI      string
	Resource *block
}

// An item is a binary block or an embedded resource, as a script sees it.
type item struct {
	Type     string  `json:"type"`
	URI      string  `json:"uri,omitempty"`
	MIMEType string  `json:"mimeType,omitempty"`
	Text     *string `json:"text,omitempty"`
	Data     *[]byte `json:"data,omitempty"`
}

func present(value json.RawMessage) bool { return len(value) > 0 && string(value) != "null" }

// toValue applies the rule that scripts rely on: the structured content if there
// is any; else the one text block; else a list with an item for each block.
func toValue(raw json.RawMessage, isRead bool) (tool.Value, *tool.Error) {
	var result *callResult
	if err := json.Unmarshal(raw, &result); err != nil || result == nil {
		fate := tool.Uncertain
		if isSuccess(raw) {
			fate = tool.Done
		}
		return tool.Value{}, tool.Errorf(tool.Failed, fate, "the server's reply is not a tool result: %.8000s", raw)
	}
	switch {
	case result.IsError && isRead:
		return tool.Value{}, tool.Errorf(tool.Failed, tool.Declined, "%s", result.errorText())
	case result.IsError:
		text := result.errorText()
		return tool.Value{}, tool.Errorf(tool.Failed, fateOfText(text), "%s", text)
	case result.isUnfinished():
		return tool.Value{}, tool.Errorf(tool.Failed, tool.Uncertain, "%s", result.whyUnfinished())
	case present(result.StructuredContent):
		return tool.Value{JSON: result.StructuredContent, Envelope: result.envelope()}, nil
	}
	return blocksOf(result.Content), nil
}

// envelope returns the blocks that came with a result's structured content.
func (r *callResult) envelope() tool.Envelope {
	blocks := blocksOf(r.Content)
	if blocks.Envelope.Origin == tool.FromOneText {
		blocks.JSON = slices.Concat([]byte("["), blocks.JSON, []byte("]"))
	}
	return tool.Envelope{Content: blocks.JSON, Binary: blocks.Binary, HasMore: addsTo(blocks.JSON, r.StructuredContent)}
}

// addsTo reports whether a list of blocks has a text or a number that the structured content lacks.
// Most servers only repeat the one in the other: as JSON text, or without a wrapper such as {"result": …}.
func addsTo(blocks, structured []byte) bool {
	items := blocks[1 : len(blocks)-1]
	if len(items) == 0 || bytes.Contains(structured, items) {
		return false
	}
	known := map[string]bool{"": true}
	for scalar := range scalars(structured) {
		known[scalar] = true
	}
	for scalar := range scalars(blocks) {
		if !known[scalar] {
			return true
		}
	}
	return false
}

// scalars yields the names and values of a JSON text, and those of any string in it that holds JSON.
func scalars(text []byte) iter.Seq[string] {
	return func(yield func(string) bool) {
		dec := jsontext.NewDecoder(bytes.NewBuffer(text),
			jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
		for {
			token, err := dec.ReadToken()
			if err != nil {
				return
			}
			if strings.ContainsRune("{}[]", rune(token.Kind())) {
				continue
			}
			scalar := strings.TrimSpace(token.String())
			isCollection := strings.HasPrefix(scalar, "{") || strings.HasPrefix(scalar, "[")
			parts := slices.Values([]string{scalar})
			if isCollection && json.Valid([]byte(scalar)) {
				parts = scalars([]byte(scalar))
			}
			for part := range parts {
				if !yield(part) {
					return
				}
			}
		}
	}
}

// blocksOf returns the one text block, or else a list with an item for each block.
func blocksOf(content []json.RawMessage) tool.Value {
	value := tool.Value{Envelope: tool.Envelope{Origin: tool.FromBlocks}}
	items := make([][]byte, len(content))
	for i, raw := range content {
		var b block
		items[i] = raw // links, and kinds that are new or unreadable, pass as they are
		if json.Unmarshal(raw, &b) != nil {
			continue
		}
		if b.Type == "text" && b.Text != nil {
			items[i] = tool.ValueOf(*b.Text)
			if len(items) == 1 {
				return tool.Value{JSON: items[i], Envelope: tool.Envelope{Origin: tool.FromOneText}}
			}
			continue
		}
		converted := item{Type: b.Type, MIMEType: b.MIMEType, Data: b.Data}
		if r := b.Resource; r != nil {
			converted = item{Type: b.Type, URI: r.URI, MIMEType: r.MIMEType, Text: r.Text, Data: r.Blob}
		}
		if converted.Data != nil {
			value.Binary = append(value.Binary, i)
		}
		if converted.Data != nil || b.Resource != nil {
			items[i] = encode(converted)
		}
	}
	value.JSON = slices.Concat([]byte("["), bytes.Join(items, []byte(",")), []byte("]"))
	return value
}

func encode(value item) json.RawMessage {
	var out bytes.Buffer
	enc := json.NewEncoder(&out)
	enc.SetEscapeHTML(false)
	_ = enc.Encode(value) // an item cannot fail
	return bytes.TrimSpace(out.Bytes())
}

func (r *callResult) errorText() string {
	var texts []string
	for _, raw := range r.Content {
		var b block
		if json.Unmarshal(raw, &b) == nil && b.Text != nil {
			texts = append(texts, *b.Text)
		}
	}
	const noMessage = "the tool reported an error, and gave no message"
	return cmp.Or(strings.Join(texts, "\n"), string(r.StructuredContent), noMessage)
}
