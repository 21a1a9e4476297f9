package upstream

import (
	"bufio"
	"bytes"
	"io"
	"strings"
)

// maxField bounds an event's name, id or retry time.
const maxField = 8 << 10

// An event is a server-sent event. A field that it lacks is empty.
type event struct {
	name, id, retry string
	data            frame
}

// An eventReader parses a stream by the WHATWG rules, in linear time. The libraries that do so hold each event whole,
// so one that is over the limit would end the stream, and lose the outcome of every call that waits on it.
type eventReader struct {
	in *bufio.Reader
	// started says that the first field has been read, before which alone there may be a byte order mark.
	started bool
	// afterCR says that the last line ended with a CR, so that an LF next is part of the same ending.
	afterCR bool
}

func newEventReader(stream io.Reader) *eventReader {
	return &eventReader{in: bufio.NewReaderSize(stream, 32<<10)}
}

// next returns the next event, with its data written to the given frame. One that the stream ends inside is dropped.
func (r *eventReader) next(data frame) (event, error) {
	e := event{data: data}
	hasData := false
	for {
		name, hasValue, err := r.fieldName()
		if err != nil {
			return event{}, err
		}
		isBlankLine := name == "" && !hasValue
		if isBlankLine {
			return e, nil
		}

		var text shortText
		var value io.Writer = &text
		if name == "data" {
			value = &e.data
			if hasData {
				if _, err := io.WriteString(value, "\n"); err != nil {
					return event{}, err
				}
			}
			hasData = true
		}
		if hasValue {
			if err := r.copyValue(value); err != nil {
				return event{}, err
			}
		}
		e.set(name, string(text))
	}
}

// set keeps the value of a field other than data, if the field is known and the value is valid.
func (e *event) set(field, value string) {
	switch {
	case field == "event":
		e.name = value
	case field == "id" && !strings.Contains(value, "\x00"):
		e.id = value
	case field == "retry" && strings.Trim(value, "0123456789") == "":
		e.retry = value
	}
}

func (r *eventReader) fieldName() (name string, hasValue bool, err error) {
	var text shortText
	end, err := r.copyUntil(&text, ":\r\n")
	name = string(text)
	if !r.started {
		name = strings.TrimPrefix(name, "\ufeff")
	}
	r.started = true
	return name, end == ':', err
}

func (r *eventReader) copyValue(to io.Writer) error {
	first, err := r.in.ReadByte()
	if err != nil {
		return err
	}
	if first != ' ' {
		_ = r.in.UnreadByte() // it has just been read
	}
	_, err = r.copyUntil(to, "\r\n")
	return err
}

// copyUntil copies up to the first of some bytes, which it consumes and returns. It takes CR LF as one, and never
// waits to see whether an LF follows.
func (r *eventReader) copyUntil(to io.Writer, ends string) (end byte, _ error) {
	for {
		if _, err := r.in.Peek(1); err != nil {
			return 0, err
		}
		piece, _ := r.in.Peek(r.in.Buffered()) // that much is there
		if r.afterCR && piece[0] == '\n' {
			piece = piece[1:]
			_, _ = r.in.Discard(1)
		}
		r.afterCR = false

		length := bytes.IndexAny(piece, ends)
		found := length >= 0
		if found {
			end = piece[length]
			piece = piece[:length]
		}
		if _, err := to.Write(piece); err != nil {
			return 0, err
		}
		_, _ = r.in.Discard(len(piece))
		if found {
			_, _ = r.in.Discard(1)
			r.afterCR = end == '\r'
			return end, nil
		}
	}
}

// A shortText keeps the first maxField bytes that are written to it.
type shortText []byte

func (t *shortText) Write(piece []byte) (int, error) {
	*t = append(*t, piece[:min(len(piece), maxField-len(*t))]...)
	return len(piece), nil
}
