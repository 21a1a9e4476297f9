package display

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/drawbridge/drawbridge/actions"
)

// A Kind is a kind of [Leaf].
type Kind string

// The kinds.
const (
	String    Kind = "string"
	Number    Kind = "number"
	Literal   Kind = "literal"   // true, false, null, or a list or object as JSON
	Reference Kind = "reference" // a value from an earlier row's result
)

// A Leaf is one value in a call's arguments that holds no other.
type Leaf struct {
	// Name is its path as far as the first list, such as ticket.tags, and Rest is the rest, such as [0].id. Neither hides anything.
	Name, Rest string
	Kind       Kind
	// Text is a string as it is, a number with its own digits, or a reference in words.
	Text string
}

var plainName = regexp.MustCompile(`^[A-Za-z_][\w-]*$`)

// Past these, a list or object is one leaf of JSON text. Each leaf repeats its path, and costs a page far more than its bytes.
const maxPath, maxDepth, maxMembers, maxLeaves = 200, 8, 200, 1000

type member struct {
	step, pointer string
	value         jsontext.Value
}

// members returns those of a list or object, or nil if it has none or too many.
func members(value jsontext.Value) (all []member) {
	dec := jsontext.NewDecoder(bytes.NewBuffer(value))
	for _, _ = dec.ReadToken(); !strings.ContainsRune("}]\x00", rune(dec.PeekKind())); { // the host checked the text before it became a row
		m := member{step: fmt.Sprintf("[%d]", len(all))}
		if value.Kind() == '{' {
			name, _ := dec.ReadToken()
			if m.step = "." + name.String(); !plainName.MatchString(name.String()) {
				m.step = "[" + Quoted(name.String()) + "]"
			}
		}
		m.value, _ = dec.ReadValue()
		m.value, m.pointer = m.value.Clone(), string(dec.StackPointer())
		if all = append(all, m); len(all) > maxMembers {
			return nil
		}
	}
	return all
}

// Leaves lists all of a call's arguments, in their order.
func Leaves(call actions.Call) (all []Leaf) {
	references := call.Described()
	var visit func(l Leaf, pointer string, value jsontext.Value, depth int)
	visit = func(l Leaf, pointer string, value jsontext.Value, depth int) {
		var parts []member
		if kind := value.Kind(); (kind == '{' || kind == '[') && len(l.Name)+len(l.Rest) <= maxPath && depth < maxDepth && len(all) < maxLeaves {
			parts = members(value)
		}
		for _, m := range parts {
			next := Leaf{Name: strings.TrimPrefix(l.Name+m.step, ".")}
			if value.Kind() == '[' || l.Rest != "" {
				next = Leaf{Name: l.Name, Rest: l.Rest + m.step}
			}
			visit(next, pointer+m.pointer, m.value, depth+1)
		}
		switch l.Name = cmp.Or(l.Name, "(all)"); {
		case parts != nil, depth == 0 && len(bytes.Trim(value, "{} \t\r\n")) == 0:
			return
		case value.Kind() == '"':
			text, _ := jsontext.AppendUnquote(nil, value)
			l.Kind, l.Text = String, string(text)
		case value.Kind() == '0':
			l.Kind, l.Text = Number, string(value)
		case references[pointer] != "":
			l.Kind, l.Text = Reference, references[pointer]
			delete(references, pointer)
		default:
			l.Kind, l.Text = Literal, OneLine(value)
		}
		all = append(all, l)
	}
	visit(Leaf{}, "", bytes.TrimSpace(call.Arguments), 0)
	var rest []string
	for _, pointer := range slices.Sorted(maps.Keys(references)) {
		rest = append(rest, "at "+Quoted(pointer)+", "+references[pointer])
	}
	if rest != nil {
		all = append(all, Leaf{Name: "(in place of nulls)", Kind: Reference, Text: strings.Join(rest, "; ")})
	}
	return all
}

// OneLine is JSON text with nothing hidden. A line break or tab can only be white space there.
func OneLine(value []byte) string {
	return Escaped(strings.NewReplacer("\n", "", "\r", "", "\t", "").Replace(string(value)), Hides)
}

// Difference returns the values that only one of two calls has.
func Difference(before, after actions.Call) (removed, added []Leaf) {
	only := func(these, others []Leaf) (own []Leaf) {
		shared := map[Leaf]bool{}
		for _, l := range others {
			shared[l] = true
		}
		for _, l := range these {
			if !shared[l] {
				own = append(own, l)
			}
		}
		return own
	}
	was, now := Leaves(before), Leaves(after)
	return only(was, now), only(now, was)
}

// Write shows a leaf as plain text. A string is quoted or behind a margin, so none can pass for a reference.
func (l Leaf) Write(w io.Writer, indent string) {
	switch path := indent + l.Name + l.Rest; {
	case l.Kind == Reference:
		fmt.Fprintf(w, "%s: ← %s\n", path, Line(l.Text))
	case l.Kind != String:
		fmt.Fprintf(w, "%s: %s\n", path, l.Text)
	case !strings.Contains(l.Text, "\n"):
		fmt.Fprintf(w, "%s: %s\n", path, Quoted(l.Text))
	default:
		fmt.Fprintf(w, "%s:\n", path)
		Block(w, indent+"  ", l.Text, Line)
	}
}

// Block writes text behind a margin, so that no line of it can pass for ours.
func Block(w io.Writer, indent, text string, clean func(string) string) {
	for line := range strings.SplitSeq(text, "\n") {
		fmt.Fprintf(w, "%s│ %s\n", indent, clean(line))
	}
}

// Arguments shows all of a call's arguments as plain text.
func Arguments(w io.Writer, call actions.Call, indent string) {
	all := Leaves(call)
	for _, l := range all {
		l.Write(w, indent)
	}
	if len(all) == 0 {
		fmt.Fprintln(w, indent+"(no arguments)")
	}
}
