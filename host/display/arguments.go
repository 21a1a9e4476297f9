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
	// Name is the value's path as far as the first list, such as ticket.tags. Rest is the rest of the path, such as
	// [0].id. Neither has a hidden character.
	Name, Rest string
	Kind       Kind
	// Text is a string as it is, a number with its own digits, or a reference in words.
	Text string
}

var plainName = regexp.MustCompile(`^[A-Za-z_][\w-]*$`)

// Past these limits, a list or object is shown as one leaf of JSON text. They are needed because each leaf repeats its
// path, and costs a page far more than its bytes.
const (
	maxPath    = 200
	maxDepth   = 8
	maxMembers = 200
	maxLeaves  = 1000
)

// A member is one element of a list or object.
type member struct {
	// step leads from the list or object to the member in a leaf's path, and pointer does so in a JSON Pointer.
	step, pointer string
	value         jsontext.Value
}

// members returns the members of a list or object, or nil if it has none or too many. It ignores the decoder's errors,
// since the host checked the text before it became a row.
func members(value jsontext.Value) []member {
	dec := jsontext.NewDecoder(bytes.NewBuffer(value))
	_, _ = dec.ReadToken() // the opening bracket

	var all []member
	for {
		switch dec.PeekKind() {
		case '}', ']', 0: // 0 is an error
			return all
		}
		step := fmt.Sprintf("[%d]", len(all))
		if value.Kind() == '{' {
			name, _ := dec.ReadToken()
			step = nameStep(name.String())
		}
		element, _ := dec.ReadValue()
		all = append(all, member{step: step, value: element.Clone(), pointer: string(dec.StackPointer())})
		if len(all) > maxMembers {
			return nil
		}
	}
}

// nameStep returns the step of a path that leads to an object's member: .name, or ["name"] if the name is not plain.
func nameStep(name string) string {
	if plainName.MatchString(name) {
		return "." + name
	}
	return "[" + Quoted(name) + "]"
}

// Leaves lists all of a call's arguments, in their order.
func Leaves(call actions.Call) []Leaf {
	c := collector{references: call.Described()}
	c.visit(Leaf{}, "", bytes.TrimSpace(call.Arguments), 0)

	// The references that are left lie inside leaves of JSON text, which show them only as nulls.
	var unshown []string
	for _, pointer := range slices.Sorted(maps.Keys(c.references)) {
		unshown = append(unshown, "at "+Quoted(pointer)+", "+c.references[pointer])
	}
	if unshown == nil {
		return c.leaves
	}
	return append(c.leaves, Leaf{Name: "(in place of nulls)", Kind: Reference, Text: strings.Join(unshown, "; ")})
}

// A collector walks a call's arguments, and gathers their leaves.
type collector struct {
	leaves []Leaf
	// references holds, by JSON Pointer, the words for each reference that has no leaf yet.
	references map[string]string
}

// visit adds the leaves of one value. leaf holds only the value's path.
func (c *collector) visit(leaf Leaf, pointer string, value jsontext.Value, depth int) {
	nested := value.Kind() == '{' || value.Kind() == '['
	withinLimits := len(leaf.Name)+len(leaf.Rest) <= maxPath && depth < maxDepth && len(c.leaves) < maxLeaves
	var parts []member
	if nested && withinLimits {
		parts = members(value)
	}
	for _, m := range parts {
		next := Leaf{Name: strings.TrimPrefix(leaf.Name+m.step, ".")}
		if value.Kind() == '[' || leaf.Rest != "" {
			next = Leaf{Name: leaf.Name, Rest: leaf.Rest + m.step}
		}
		c.visit(next, pointer+m.pointer, m.value, depth+1)
	}

	noArguments := depth == 0 && len(bytes.Trim(value, "{} \t\r\n")) == 0
	if parts == nil && !noArguments {
		c.add(leaf, pointer, value)
	}
}

// add adds a value as one leaf.
func (c *collector) add(leaf Leaf, pointer string, value jsontext.Value) {
	leaf.Name = cmp.Or(leaf.Name, "(all)")
	switch {
	case value.Kind() == '"':
		text, _ := jsontext.AppendUnquote(nil, value)
		leaf.Kind, leaf.Text = String, string(text)
	case value.Kind() == '0':
		leaf.Kind, leaf.Text = Number, string(value)
	case c.references[pointer] != "":
		leaf.Kind, leaf.Text = Reference, c.references[pointer]
		delete(c.references, pointer)
	default:
		leaf.Kind, leaf.Text = Literal, OneLine(value)
	}
	c.leaves = append(c.leaves, leaf)
}

// OneLine returns JSON text on one line, with nothing hidden. It drops line breaks and tabs, which in JSON can only be
// white space.
func OneLine(value []byte) string {
	return Escaped(strings.NewReplacer("\n", "", "\r", "", "\t", "").Replace(string(value)), Hides)
}

// Difference returns the values that only one of two calls has.
func Difference(before, after actions.Call) (removed, added []Leaf) {
	was, now := Leaves(before), Leaves(after)
	return without(was, now), without(now, was)
}

// without returns the leaves that are not among the others.
func without(leaves, others []Leaf) []Leaf {
	shared := map[Leaf]bool{}
	for _, leaf := range others {
		shared[leaf] = true
	}
	var own []Leaf
	for _, leaf := range leaves {
		if !shared[leaf] {
			own = append(own, leaf)
		}
	}
	return own
}

// Write shows a leaf as plain text. A string is quoted or behind a margin, so none can pass for a reference.
func (l Leaf) Write(w io.Writer, indent string) {
	path := indent + l.Name + l.Rest
	switch {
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

// HasOnlyCRLF reports whether a text has line breaks, and every one of them is CRLF.
func HasOnlyCRLF(text string) bool {
	breaks := strings.Count(text, "\n")
	return breaks > 0 && strings.Count(text, "\r\n") == breaks
}

// Block writes text behind a margin, so that no line of it can pass for ours. If all its lines end in CRLF, it says so
// once.
func Block(w io.Writer, indent, text string, clean func(string) string) {
	lineBreak := "\n"
	if HasOnlyCRLF(text) {
		lineBreak = "\r\n"
		defer fmt.Fprintf(w, "%s(its lines end in CRLF)\n", indent)
	}
	for line := range strings.SplitSeq(text, lineBreak) {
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
