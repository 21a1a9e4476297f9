package upstream

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strconv"

	"github.com/dustin/go-humanize"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/drawbridge/drawbridge/bridge/tool"
)

const (
	// maxStarts is how many places in a frame are tried as the start of a reply.
	maxStarts = 4
	// maxStrayText is how far into a frame a reply may start.
	maxStrayText = 64 << 10
)

var (
	errTooLarge = errors.New("the reply is too large")

	messageStart = regexp.MustCompile(`\{\s*"(?:jsonrpc|id|result|error)"\s*:`)
	replyStart   = regexp.MustCompile(
		`^\s*\{\s*(?:"jsonrpc":\s*"2.0",\s*)?"id":\s*(\d+),\s*(?:"jsonrpc":\s*"2.0",\s*)?"(?:result|error)"`)
)

// A message is one from a server.
type message struct {
	jsonrpc.Message
	// loss, if not nil, says why this is only the outline of a reply.
	loss *tool.Error
}

// A frame collects a line, an event or a body from a server. Of one that is over its limit, it keeps an outline.
type frame struct {
	limit int64
	// strict says that an outline is of no use, so that to pass the limit is an error.
	strict bool

	data    []byte
	outline *outline
}

// Write implements [io.Writer].
func (f *frame) Write(piece []byte) (int, error) {
	switch {
	case f.outline != nil:
		f.outline.add(piece)
		return len(piece), nil
	case int64(len(f.data)+len(piece)) <= f.limit:
		f.append(piece)
		return len(piece), nil
	case f.strict:
		return 0, errTooLarge
	}
	f.append(piece)
	f.reduceToOutline()
	return len(piece), nil
}

// reduceToOutline replaces the data by its outline, from where a message seems to start.
func (f *frame) reduceToOutline() {
	if starts := messageStarts(f.data); len(starts) > 0 {
		f.data = f.data[starts[0]:]
	}
	f.outline = &outline{}
	f.outline.add(f.data)
	f.data = nil
}

// append doubles the buffer. The built-in grows a large one by a quarter, and so copies a reply five times over.
func (f *frame) append(piece []byte) {
	if size := len(f.data) + len(piece); size > cap(f.data) {
		room := max(size, int(min(2*int64(size), f.limit)))
		f.data = append(make([]byte, 0, room), f.data...)
	}
	f.data = append(f.data, piece...)
}

func (f *frame) isOversized() bool { return f.outline != nil }

// messages returns what the frame holds: one message, or a batch as revision 2025-03-26 allows. A reply is returned
// even if it cannot be read, as long as its id can, so that its call does not wait for another.
func (f *frame) messages() ([]message, error) {
	if f.isOversized() {
		outlined, err := decodeWhole(f.outline.json())
		if err != nil {
			return nil, fmt.Errorf("it sent a message of more than %d bytes, which is over the result limit", f.limit)
		}
		return []message{{Message: outlined, loss: tooLarge(f.limit)}}, nil
	}
	if batch := decodeBatch(f.data); batch != nil {
		return batch, nil
	}
	decoded, err := jsonrpc.DecodeMessage(f.data)
	if err == nil {
		return []message{{Message: decoded}}, nil
	}
	if reply, ok := findReply(f.data, err); ok {
		return []message{reply}, nil
	}
	return nil, err
}

// findReply looks for a reply, or at least its id, in data that could not be decoded for the given cause.
func findReply(data []byte, cause error) (_ message, ok bool) {
	for _, start := range messageStarts(data) {
		if reply, ok := salvage(data[start:]); ok {
			return reply, true
		}
	}
	match := replyStart.FindSubmatch(data[:min(len(data), maxOutlineText)])
	if match == nil {
		return message{}, false
	}
	number, _ := strconv.ParseFloat(string(match[1]), 64) // it is all digits
	id, _ := jsonrpc.MakeID(number)                       // any number will do
	return message{Message: &jsonrpc.Response{ID: id}, loss: unreadable(cause)}, true
}

func decodeBatch(data []byte) (batch []message) {
	var items []json.RawMessage
	if !bytes.HasPrefix(bytes.TrimSpace(data), []byte("[")) || json.Unmarshal(data, &items) != nil {
		return nil
	}
	for _, item := range items {
		if decoded, err := jsonrpc.DecodeMessage(item); err == nil {
			batch = append(batch, message{Message: decoded})
		}
	}
	return batch
}

// messageStarts returns where a message may start, in a line on which the server has printed other text first.
func messageStarts(data []byte) (starts []int) {
	for _, match := range messageStart.FindAllIndex(data[:min(len(data), maxStrayText)], maxStarts) {
		starts = append(starts, match[0])
	}
	return starts
}

// salvage returns the reply that is the whole of data, or else its outline.
func salvage(data []byte) (_ message, ok bool) {
	var o outline
	o.add(data)
	outlined, _ := decodeWhole(o.json()) // nil for an error
	if _, isReply := outlined.(*jsonrpc.Response); !isReply {
		return message{}, false
	}
	reply, err := jsonrpc.DecodeMessage(data)
	if err != nil {
		return message{Message: outlined, loss: unreadable(err)}, true
	}
	return message{Message: reply}, true
}

// decodeWhole decodes a message that has no text after it.
func decodeWhole(data []byte) (jsonrpc.Message, error) {
	if !json.Valid(data) {
		return nil, errors.New("it is not one JSON value")
	}
	return jsonrpc.DecodeMessage(data)
}

func tooLarge(limit int64) *tool.Error {
	loss := tool.Errorf(tool.Failed, tool.Uncertain,
		"sent a reply of more than %s, which is over the result limit", humanize.IBytes(uint64(limit)))
	loss.TooLarge = true
	return loss
}

func unreadable(cause error) *tool.Error {
	return tool.Errorf(tool.Failed, tool.Uncertain, "sent a reply that cannot be read: %v", cause)
}
