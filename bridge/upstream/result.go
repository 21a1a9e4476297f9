package upstream

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/drawbridge/drawbridge/bridge/tool"
)

type callResult struct {
	Content           []json.RawMessage
	StructuredContent json.RawMessage
	IsError           bool

	// Signs of a call that has not finished.
	ResultType                        string
	Task, InputRequests, RequestState json.RawMessage
}

type block struct {
	Type     string
	Text     *string
	Data     *[]byte
	Blob     *[]byte
	MIMEType string
	URI      string
	Resource *block
}

// item is a binary block or an embedded resource, as a script sees it.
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
func toValue(raw json.RawMessage) (tool.Value, *tool.Error) {
	var result *callResult
	if err := json.Unmarshal(raw, &result); err != nil || result == nil {
		return tool.Value{}, tool.Errorf(tool.Failed, tool.Uncertain, "the server's reply is not a tool result: %.8000s", raw)
	}
	switch {
	case result.IsError:
		return tool.Value{}, tool.Errorf(tool.Failed, tool.Declined, "%s", result.errorText())
	case result.ResultType != "" && result.ResultType != "complete",
		slices.ContainsFunc([]json.RawMessage{result.Task, result.InputRequests, result.RequestState}, present):
		return tool.Value{}, tool.Errorf(tool.Failed, tool.Uncertain,
			"the server did not finish the call: it asked for more input or started a task, which Drawbridge does not support")
	case present(result.StructuredContent):
		return tool.Value{JSON: result.StructuredContent}, nil
	}

	var value tool.Value
	items := make([][]byte, len(result.Content))
	for i, raw := range result.Content {
		var b block
		items[i] = raw // links, and kinds that are new or unreadable, pass as they are
		if json.Unmarshal(raw, &b) != nil {
			continue
		}
		if b.Type == "text" && b.Text != nil {
			if items[i] = tool.ValueOf(*b.Text); len(items) == 1 {
				return tool.Value{JSON: items[i]}, nil
			}
			continue
		}
		converted := item{Type: b.Type, MIMEType: b.MIMEType, Data: b.Data}
		if r := b.Resource; r != nil {
			converted = item{b.Type, r.URI, r.MIMEType, r.Text, r.Blob}
		}
		if converted.Data != nil {
			value.Binary = append(value.Binary, i)
		}
		if converted.Data != nil || b.Resource != nil {
			items[i] = encode(converted)
		}
	}
	value.JSON = slices.Concat([]byte("["), bytes.Join(items, []byte(",")), []byte("]"))
	return value, nil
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
	return cmp.Or(strings.Join(texts, "\n"), string(r.StructuredContent), "the tool reported an error, and gave no message")
}
