package display

import (
	"bytes"
	"fmt"
	"io"
	"regexp"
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
	Literal   Kind = "literal"   // true, false, null, [] or {}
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

// maxStep bounds a name in a path. Each leaf repeats its path, so a longer one makes its whole value a leaf.
const maxStep = 200

// Leaves lists all of a call's arguments, in their order.
func Leaves(call actions.Call) (all []Leaf) {
	references := call.Described()
	dec := jsontext.NewDecoder(bytes.NewBuffer(call.Arguments))
	var visit func(l Leaf)
	visit = func(l Leaf) {
		if len(l.Name)+len(l.Rest) > maxStep && references == nil && strings.ContainsRune("{[", rune(dec.PeekKind())) {
			value, _ := dec.ReadValue()
			all = append(all, Leaf{l.Name, l.Rest, Literal, Escaped(string(value), Hides)})
			return
		}
		token, err := dec.ReadToken()
		if err != nil {
			return // the host checked the text before it became a row
		}
		switch l.Kind, l.Text = Literal, token.String(); token.Kind() {
		case '{', '[':
			n, kind := 0, token.Kind()
			for ; !strings.ContainsRune("}]\x00", rune(dec.PeekKind())); n++ {
				visit(l.step(dec, kind, n))
			}
			end, _ := dec.ReadToken()
			if l.Text += end.Kind().String(); n > 0 || l.Name == "" {
				return
			}
		case '"':
			l.Kind = String
		case '0':
			l.Kind = Number
		case 'n':
			if described := references[string(dec.StackPointer())]; described != "" {
				l.Kind, l.Text = Reference, described
			}
		}
		all = append(all, l)
	}
	visit(Leaf{})
	return all
}

// step reads the name of an object's member, or numbers an array's item.
func (l Leaf) step(dec *jsontext.Decoder, container jsontext.Kind, n int) Leaf {
	step := fmt.Sprintf("[%d]", n)
	if container == '{' {
		name, _ := dec.ReadToken()
		if step = "." + name.String(); !plainName.MatchString(name.String()) {
			step = "[" + Quoted(name.String()) + "]"
		}
	}
	if container == '[' || l.Rest != "" {
		return Leaf{Name: l.Name, Rest: l.Rest + step}
	}
	return Leaf{Name: strings.TrimPrefix(l.Name+step, ".")}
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
