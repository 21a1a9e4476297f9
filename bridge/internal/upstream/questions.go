package upstream

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/drawbridge/drawbridge/bridge/tool"
)

// maxQuestions is how many of a server's requests for input an error repeats.
const maxQuestions = 3

// A question is what a server asks of a person, in a form or at a URL.
type question struct {
	Message, URL string
}

func (q question) String() string {
	if q.URL == "" {
		return fmt.Sprintf("%.8000q", q.Message)
	}
	return fmt.Sprintf("%.8000q at %.8000q", q.Message, q.URL)
}

// questions are those that a server has asked during one call, and that were refused.
type questions []string

// addTo adds them to a failure, which may be nil, since they are its likely cause.
func (q questions) addTo(failure *tool.Error) *tool.Error {
	if failure != nil && len(q) > 0 {
		failure.Message += "; " + cannotAnswer(q)
	}
	return failure
}

// noteQuestion keeps what an elicitation/create asks. x may be nil.
func (x *exchange) noteQuestion(params json.RawMessage) {
	var q question
	_ = json.Unmarshal(params, &q) // what can be read of it will do
	x.update(func() {
		if x.asked != nil && len(*x.asked) < maxQuestions {
			*x.asked = append(*x.asked, q.String())
		}
	})
}

func cannotAnswer(asked []string) string {
	return "it asked for input, which a script cannot give: " +
		strings.Join(asked[:min(len(asked), maxQuestions)], ", ") +
		". Pass the answer as an argument if the tool takes one, or tell the user what it asked"
}

// whyUnfinished says what an unfinished call waits for.
func (v verdict) whyUnfinished() string {
	var requests map[string]struct {
		Method string
		Params question
	}
	_ = json.Unmarshal(v.InputRequests, &requests) // what can be read of them will do
	var asked []string
	for _, key := range slices.Sorted(maps.Keys(requests)) {
		switch request := requests[key]; request.Method {
		case "elicitation/create":
			asked = append(asked, request.Params.String())
		case "sampling/createMessage":
			asked = append(asked, "a model's reply")
		case "roots/list":
			asked = append(asked, "the client's folders")
		}
	}
	const unfinished = "the server did not finish the call: "
	if asked == nil {
		return unfinished + "it asked for more input or started a task of its own accord, which Drawbridge does not support"
	}
	return unfinished + cannotAnswer(asked)
}

// questionsIn returns a clause about the pages that a JSON-RPC error wants a person to visit, or "".
func questionsIn(err error) string {
	wire, isWire := errors.AsType[*jsonrpc.Error](err)
	if !isWire || wire.Code != mcp.CodeURLElicitationRequired {
		return ""
	}
	var data struct{ Elicitations []question }
	if json.Unmarshal(wire.Data, &data) != nil || len(data.Elicitations) == 0 {
		return ""
	}
	var asked []string
	for _, q := range data.Elicitations {
		asked = append(asked, q.String())
	}
	return "; " + cannotAnswer(asked)
}
