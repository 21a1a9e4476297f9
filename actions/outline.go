package actions

import (
	"bytes"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// An outline of a file has every row, but not the bulk of the large ones, so that a report or a page of a large plan
// costs what it shows. It is only for display: it cannot be encoded, so no digest or approval can name it.

const (
	// heavyRow is the size from which a row is abridged.
	heavyRow = 1 << 10
	// keptText is how much of a long string an abridged row keeps. What stands in for the string is always longer,
	// so no string that is kept whole can pass for one.
	keptText = 128
)

// Weight is about how many bytes a row takes in full.
func (r *Row) Weight() int {
	if r.Abridged != nil {
		return r.Abridged.Weight
	}
	weight := r.size() + len(r.Diff) + len(r.Request)
	if r.Edit != nil {
		weight += r.Edit.Original.size()
	}
	if r.Change != nil && r.Change.Was != nil {
		weight += r.Change.Was.size()
	}
	return weight
}

func (c Call) size() int {
	size := len(c.Arguments)
	for _, ref := range c.References {
		for _, part := range ref.Parts {
			size += len(part.Text)
		}
	}
	return size
}

// Abridgement says what a row of an outline is like in full.
type Abridgement struct {
	Weight, ArgumentBytes int
}

// Outline returns the file with its heavy rows abridged. Their arguments keep their form. A long string is abridged
// in every row that has it, so two values are equal just if they were before.
func (f *File) Outline() File {
	return f.mapRows(func(row *Row) {
		shorter := Call{
			Tool:       row.Tool,
			Arguments:  abridgeStrings(row.Arguments),
			References: abridgeReferences(row.References),
		}
		hasLongText := !bytes.Equal(shorter.Arguments, row.Arguments) ||
			!reflect.DeepEqual(shorter.References, row.References)
		if hasLongText || row.Weight() > heavyRow {
			row.abridge(shorter)
		}
	})
}

// BriefOutline returns as much of the file as [Action.Brief] needs.
func (f *File) BriefOutline() File {
	return f.mapRows(func(row *Row) {
		switch {
		case row.size() > briefArguments:
			row.abridge(Call{Tool: row.Tool, References: abridgeReferences(row.References)})
		case row.Weight() > heavyRow:
			row.abridge(row.Call)
		}
		row.Reason = Clip(row.Reason, 2*briefText)
		row.ToolDigest = ""
		row.EffectKey = ""
		row.Request = ""
	})
}

func (f *File) mapRows(change func(*Row)) File {
	outline := *f
	outline.Rows = slices.Clone(f.Rows)
	for i := range outline.Rows {
		change(&outline.Rows[i])
	}
	return outline
}

// abridge gives a row a shorter call, and drops the rest of its bulk. It changes nothing that the row points to.
func (r *Row) abridge(shorter Call) {
	r.Abridged = &Abridgement{Weight: r.Weight(), ArgumentBytes: len(r.Arguments)}
	r.Call = shorter
	r.Diff = Clip(r.Diff, keptText)
	r.Request = Clip(r.Request, keptText)
	if r.Edit != nil {
		r.Edit = &Edit{By: r.Edit.By, Original: Call{Tool: r.Tool}}
	}
	if r.Change != nil {
		r.Change = new(*r.Change)
		r.Change.Was = nil
	}
}

func abridgeReferences(references []Reference) (abridged []Reference) {
	for _, ref := range references {
		parts := make([]Part, len(ref.Parts))
		for i, part := range ref.Parts {
			part.Text = abridgeText(part.Text)
			parts[i] = part
		}
		abridged = append(abridged, Reference{At: ref.At, Whole: ref.Whole, Parts: parts})
	}
	return abridged
}

// abridgeText replaces a long text by its start, its digest and its length, which [FullLength] reads.
func abridgeText(text string) string {
	if len(text) <= keptText {
		return text
	}
	return fmt.Sprintf("%s %s %d", Clip(text, keptText), Digest([]byte(text)), len(text))
}

// FullLength returns how long a string value of an abridged row is in full.
func FullLength(text string) int {
	length, err := strconv.Atoi(text[strings.LastIndexByte(text, ' ')+1:])
	if len(text) <= keptText || err != nil {
		return len(text)
	}
	return length
}

// abridgeStrings abridges each long string value in arguments that have been checked. Names are kept whole.
func abridgeStrings(arguments []byte) []byte {
	var out []byte
	copied := 0 // how much of the arguments is in out
	dec := jsontext.NewDecoder(bytes.NewBuffer(arguments))
	for {
		container, members := dec.StackIndex(dec.StackDepth())
		isName := container == '{' && members%2 == 0
		if dec.PeekKind() != '"' || isName {
			if _, err := dec.ReadToken(); err != nil {
				return append(out, arguments[copied:]...)
			}
			continue
		}
		quoted, _ := dec.ReadValue()
		if len(quoted) > keptText {
			end := int(dec.InputOffset())
			text, _ := jsontext.AppendUnquote(nil, quoted)
			out = append(out, arguments[copied:end-len(quoted)]...)
			out, _ = jsontext.AppendQuote(out, abridgeText(string(text)))
			copied = end
		}
	}
}
