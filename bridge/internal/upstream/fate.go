package upstream

import (
	"errors"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/drawbridge/drawbridge/bridge/tool"
)

// refusalCodes are the errors that a server gives before it calls a tool's handler. Any other may follow an effect.
var refusalCodes = []int64{
	jsonrpc.CodeParseError, jsonrpc.CodeInvalidRequest, jsonrpc.CodeMethodNotFound, jsonrpc.CodeInvalidParams,
	mcp.CodeHeaderMismatch, mcp.CodeUnsupportedProtocolVersion,
}

// proxyCodes are what the TypeScript and Python SDKs answer when a proxy loses, or gives up on, the server behind it.
var proxyCodes = []int64{-32000, -32001, http.StatusRequestTimeout}

// outputComplaints are how the SDKs say that a handler has returned, and that they refuse what it returned. They
// give these the same form as a refusal of its arguments, so only the words tell the two apart.
var outputComplaints = []string{
	"Output validation error",          // TypeScript and Python
	"Invalid tools/call result",        // TypeScript
	"Invalid task creation result",     // TypeScript
	"Unexpected return type from tool", // Python
	"Unable to serialize unknown type", // Python
	"Error serializing to JSON",        // Python
	"validating tool output",           // Go
	"marshaling output",                // Go
}

var (
	// modelComplaint is pydantic's, by which Python's FastMCP refuses both arguments and results.
	modelComplaint = regexp.MustCompile(`\d+ validation errors? for (\S+)`)
	// relayedLoss is what a proxy on the Python SDK puts into a tool result, when the server behind it gave no answer.
	relayedLoss = regexp.MustCompile(`(?:^|: )(?:Connection closed$|Timed out while waiting for response to )`)
	// relayedError is how a proxy on the TypeScript SDK puts a protocol error into a tool result.
	relayedError = regexp.MustCompile(`^MCP error (-?\d+):`)
)

// maxComplaint is how much of an error's text is looked at.
const maxComplaint = 4096

// fateOfError says what a JSON-RPC error proves of a write.
func fateOfError(err error) tool.Fate {
	wire, ok := errors.AsType[*jsonrpc.Error](err)
	if !ok || !slices.Contains(refusalCodes, wire.Code) {
		return tool.Uncertain
	}
	return fateOfText(wire.Message)
}

// fateOfText says what an error's text proves of a write. It is the tool's own verdict, unless an SDK wrote it.
func fateOfText(text string) tool.Fate {
	text = text[:min(len(text), maxComplaint)]
	says := func(words string) bool { return strings.Contains(text, words) }
	if slices.ContainsFunc(outputComplaints, says) || relayedLoss.MatchString(text) {
		return tool.Uncertain
	}
	if match := modelComplaint.FindStringSubmatch(text); match != nil {
		model := match[1]
		isOfArguments := strings.HasSuffix(model, "Arguments") || strings.HasPrefix(model, "call[")
		if !isOfArguments {
			return tool.Uncertain
		}
	}
	if match := relayedError.FindStringSubmatch(text); match != nil {
		code, _ := strconv.ParseInt(match[1], 10, 64) // one that is out of range is no refusal either
		if !slices.Contains(refusalCodes, code) {
			return tool.Uncertain
		}
	}
	return tool.Declined
}

// fateOfReadError takes any error as the server's answer to a read, unless a proxy says that there was none.
func fateOfReadError(err error) tool.Fate {
	wire, ok := errors.AsType[*jsonrpc.Error](err)
	if ok && slices.Contains(proxyCodes, wire.Code) {
		return tool.Uncertain
	}
	return tool.Declined
}
