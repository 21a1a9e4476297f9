package mock

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"

	"github.com/google/jsonschema-go/jsonschema"
)

// OfficeState is the environment variable that makes a test binary the office, a stdio server with tickets, contacts,
// invoices, a calendar, mail and chat. It names the file that holds the office's records, so that they outlast the
// process. Without that file, the office starts from its seed.
const OfficeState = "MOCK_OFFICE_STATE"

// OfficeMain is to be called first in TestMain. It returns unless OfficeState is set.
func OfficeMain() {
	path := os.Getenv(OfficeState)
	if path == "" {
		return
	}
	if err := serveOffice(path); err != nil {
		fmt.Fprintln(os.Stderr, "office:", err)
		os.Exit(1)
	}
	os.Exit(0)
}

// serveOffice answers one request at a time, so that ids follow the order of arrival.
func serveOffice(path string) error {
	in := bufio.NewReader(os.Stdin)
	for {
		line, err := in.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		var message request
		if err := json.Unmarshal(line, &message); err != nil {
			return err
		}
		if message.ID == nil {
			continue
		}
		reply := record{"jsonrpc": "2.0", "id": message.ID}
		switch message.Method {
		case "initialize":
			reply["result"] = record{
				"protocolVersion": "2025-11-25",
				"capabilities":    record{"tools": record{}},
				"serverInfo":      record{"name": "office", "version": "1"},
			}
		case "ping":
			reply["result"] = record{}
		case "tools/list":
			reply["result"] = record{"tools": officeTools}
		case "tools/call":
			reply["result"], err = callOffice(path, message.Params)
		default:
			reply["error"] = record{"code": -32601, "message": "no such method"}
		}
		if err != nil {
			return err
		}
		fmt.Println(text(reply))
	}
}

// callOffice returns a tool result. Its error is for trouble with the state file alone.
func callOffice(path string, params json.RawMessage) (record, error) {
	var call struct {
		Name      string
		Arguments record
	}
	if err := json.Unmarshal(params, &call); err != nil {
		return refusal("Invalid request: %v", err), nil
	}
	index := slices.IndexFunc(officeTools, func(tool officeTool) bool { return tool.Name == call.Name })
	if index < 0 {
		return refusal("Unknown tool: %s", call.Name), nil
	}
	tool := officeTools[index]
	if err := tool.validate(call.Arguments); err != nil {
		return refusal("Invalid arguments: %v", err), nil
	}
	state, err := loadOffice(path)
	if err != nil {
		return nil, err
	}
	result := tool.run(state, call.Arguments)
	unchanged := tool.Annotations != nil || result["isError"] == true
	if unchanged {
		return result, nil
	}
	fresh := path + ".new"
	if err := os.WriteFile(fresh, []byte(text(state)), 0o600); err != nil {
		return nil, err
	}
	return result, os.Rename(fresh, path)
}

// An officeTool is marshalled as its entry in tools/list. Only reads have annotations.
type officeTool struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	Input       record `json:"inputSchema"`
	Output      record `json:"outputSchema,omitempty"`
	Annotations record `json:"annotations,omitempty"`

	run func(o *office, args record) record
}

func (t officeTool) validate(args record) error {
	var schema jsonschema.Schema
	if err := json.Unmarshal([]byte(text(t.Input)), &schema); err != nil {
		return err
	}
	resolved, err := schema.Resolve(nil)
	if err != nil {
		return err
	}
	if args == nil {
		args = record{}
	}
	return resolved.Validate(map[string]any(args))
}

// An office has records by kind, such as "ticket", and the last number that was given to each kind.
type office struct {
	Records map[string][]record
	Serials map[string]int
}

func loadOffice(path string) (*office, error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		// The seed goes through JSON too, so that its values have the types of a saved state's.
		data = []byte(text(seedOffice()))
	} else if err != nil {
		return nil, err
	}
	state := &office{}
	return state, json.Unmarshal(data, state)
}

var officeIDFormats = map[string]string{
	"channel": "C%04d",
	"comment": "cm_%d",
	"contact": "con_%03d",
	"event":   "evt_%d",
	"invoice": "INV-%d",
	"message": "msg_%d",
	"payment": "pay_%d",
	"post":    "1742200000.%06d",
	"ticket":  "T-%d",
	"user":    "U%02d",
}

// add gives the record the next id of its kind, and stores it.
func (o *office) add(kind string, r record) record {
	o.Serials[kind]++
	r["id"] = fmt.Sprintf(officeIDFormats[kind], o.Serials[kind])
	o.Records[kind] = append(o.Records[kind], r)
	return r
}

// find returns the first record whose field has the value, or nil.
func (o *office) find(kind, field string, value any) record {
	for _, r := range o.Records[kind] {
		if r[field] == value {
			return r
		}
	}
	return nil
}

// matching returns the records that agree with args on each of the fields that args has.
func (o *office) matching(kind string, args record, fields ...string) []record {
	found := []record{}
	for _, r := range o.Records[kind] {
		differs := slices.ContainsFunc(fields, func(field string) bool {
			return args[field] != nil && args[field] != r[field]
		})
		if !differs {
			found = append(found, r)
		}
	}
	return found
}

// A record is a JSON object.
type record map[string]any

func (r record) text(field string) string {
	value, _ := r[field].(string)
	return value
}

func (r record) number(field string) float64 {
	value, _ := r[field].(float64)
	return value
}

func (r record) list(field string) []any {
	value, _ := r[field].([]any)
	return value
}

// take copies those of the fields that from has, and returns r.
func (r record) take(from record, fields ...string) record {
	for _, field := range fields {
		value, present := from[field]
		if present {
			r[field] = value
		}
	}
	return r
}

func proseResult(format string, args ...any) record {
	return record{"content": []record{{"type": "text", "text": fmt.Sprintf(format, args...)}}}
}

func jsonTextResult(value any) record {
	return proseResult("%s", text(value))
}

func structuredResult(value record) record {
	result := jsonTextResult(value)
	result["structuredContent"] = value
	return result
}

func emptyResult() record {
	return record{"content": []record{}}
}

func refusal(format string, args ...any) record {
	result := proseResult(format, args...)
	result["isError"] = true
	return result
}
