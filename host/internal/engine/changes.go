package engine

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge"
	"github.com/drawbridge/drawbridge/guest"
	"github.com/drawbridge/drawbridge/host/internal/journal"
)

const (
	maxChangedReads = 20
	maxDifferences  = 5
	maxExcerpt      = 120
	// lead is how much of what two long values share is shown before their first difference.
	lead = 30
)

// changedReads describes, for a reviewer, the reads that no longer give what a plan was made from.
type changedReads struct {
	reads   []actions.ChangedRead
	omitted int
}

// add reports whether a response differs from the earlier answer to the same read.
func (c *changedReads) add(earlier journal.Entry, response bridge.Response) bool {
	now := entryOf(response)
	switch {
	case now.Kind == earlier.Kind && bytes.Equal(now.Data, earlier.Data):
		return false
	case len(c.reads) >= maxChangedReads:
		c.omitted++
		return true
	}
	var found differences
	found.between("", valueOf(earlier), valueOf(now))
	c.reads = append(c.reads, actions.ChangedRead{
		Line: response.Record.Line, Tool: actions.Clip(earlier.Tool, maxExcerpt),
		Arguments: actions.Clip(response.Record.Arguments, 2*maxExcerpt), Differences: found,
	})
	return true
}

// summary says how the first changed read differs. There must be one.
func (c *changedReads) summary() string {
	read := c.reads[0]
	text := fmt.Sprintf("the read %s at line %d gave another answer when it was made again", read.Tool, read.Line)
	if len(read.Differences) > 0 {
		text += " (" + read.Differences[0].String() + ")"
	}
	return text
}

// A failedRead is the message of a read's error.
type failedRead string

// absent is the value at a place that an answer lacks.
type absent struct{}

func valueOf(entry journal.Entry) (value any) {
	if entry.Kind != guest.Value {
		return failedRead(entry.Data)
	}
	dec := json.NewDecoder(bytes.NewReader(entry.Data))
	dec.UseNumber()
	if dec.Decode(&value) != nil {
		return string(entry.Data)
	}
	return value
}

// differences collects the first few.
type differences []actions.Difference

func (d *differences) isFull() bool { return len(*d) >= maxDifferences }

func (d *differences) between(at string, was, now any) {
	wasObject, wasIsObject := was.(map[string]any)
	nowObject, nowIsObject := now.(map[string]any)
	wasList, wasIsList := was.([]any)
	nowList, nowIsList := now.([]any)
	wasText, wasIsText := was.(string)
	nowText, nowIsText := now.(string)
	switch {
	case d.isFull():
	case wasIsObject && nowIsObject:
		d.betweenObjects(at, wasObject, nowObject)
	case wasIsList && nowIsList:
		eachUnshared(wasList, nowList, reflect.DeepEqual, func(i int, was, now any) {
			d.between(fmt.Sprintf("%s[%d]", at, i), was, now)
		})
	case wasIsText && nowIsText && strings.Contains(wasText+nowText, "\n"):
		sameLine := func(a, b string) bool { return a == b }
		eachUnshared(strings.Split(wasText, "\n"), strings.Split(nowText, "\n"), sameLine, func(i int, was, now any) {
			d.between(strings.TrimPrefix(fmt.Sprintf("%s, line %d", at, i+1), ", "), was, now)
		})
	case !reflect.DeepEqual(was, now):
		wasShown, nowShown := excerpts(show(was), show(now))
		*d = append(*d, actions.Difference{At: actions.Clip(at, maxExcerpt), Was: wasShown, Now: nowShown})
	}
}

func (d *differences) betweenObjects(at string, was, now map[string]any) {
	field := func(object map[string]any, name string) any {
		if value, present := object[name]; present {
			return value
		}
		return absent{}
	}
	names := slices.AppendSeq(slices.Collect(maps.Keys(was)), maps.Keys(now))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		d.between(strings.TrimPrefix(at+"."+name, "."), field(was, name), field(now, name))
	}
}

// eachUnshared pairs off the items of two lists that lie between the start and the end that they share.
func eachUnshared[T any](was, now []T, equal func(a, b T) bool, visit func(index int, was, now any)) {
	start := 0
	for start < min(len(was), len(now)) && equal(was[start], now[start]) {
		start++
	}
	was, now = was[start:], now[start:]
	for len(was) > 0 && len(now) > 0 && equal(was[len(was)-1], now[len(now)-1]) {
		was, now = was[:len(was)-1], now[:len(now)-1]
	}
	item := func(items []T, i int) any {
		if i < len(items) {
			return items[i]
		}
		return absent{}
	}
	for i := range max(len(was), len(now)) {
		visit(start+i, item(was, i), item(now, i))
	}
}

func show(value any) string {
	switch value := value.(type) {
	case absent:
		return ""
	case failedRead:
		return "the error " + strconv.Quote(string(value))
	case string:
		return strconv.Quote(value)
	}
	text, _ := json.Marshal(value) // it was read from JSON
	return string(text)
}

// excerpts cuts two texts to where they begin to differ.
func excerpts(was, now string) (string, string) {
	shared := 0
	for shared < min(len(was), len(now)) && was[shared] == now[shared] {
		shared++
	}
	if from := shared - lead; from > 0 && max(len(was), len(now)) > maxExcerpt {
		for !utf8.RuneStart(was[from]) {
			from++
		}
		was, now = "…"+was[from:], "…"+now[from:]
	}
	return actions.Clip(was, maxExcerpt), actions.Clip(now, maxExcerpt)
}
