package render

import (
	"bytes"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/drawbridge/drawbridge/actions"
)

// A leaf is one value in a call's arguments that holds no other.
type leaf struct {
	path string
	// text is a value that fits a line, and lines a string that has line breaks.
	text, lines string
}

var plainName = regexp.MustCompile(`^[A-Za-z_][\w-]*$`)

func quoted(text string) string {
	data, _ := jsontext.AppendQuote(nil, text) // invalid UTF-8 is replaced
	return replace(string(data), hides, escaped)
}

// leaves lists all of a call's arguments, in their order and with their own digits.
// A string is always quoted or behind a margin, so none can pass for a reference.
func leaves(call actions.Call) (all []leaf) {
	references := call.Described()
	dec := jsontext.NewDecoder(bytes.NewReader(call.Arguments))
	var visit func(path string)
	visit = func(path string) {
		token, err := dec.ReadToken()
		l, kind := leaf{path: path}, token.Kind()
		switch {
		case err != nil:
			return // the host checked the text before it became a row
		case kind == '{' || kind == '[':
			n := 0
			for ; !strings.ContainsRune("}]\x00", rune(dec.PeekKind())); n++ {
				visit(path + step(dec, kind, n))
			}
			end, _ := dec.ReadToken()
			if l.text = kind.String() + end.Kind().String(); n > 0 {
				return
			}
		case kind == '"' && strings.Contains(token.String(), "\n"):
			l.lines = token.String()
		case kind == '"':
			l.text = quoted(token.String())
		case kind == 'n' && references[string(dec.StackPointer())] != "":
			l.text = "← " + Line(references[string(dec.StackPointer())])
		default:
			l.text = token.String()
		}
		if l.path = strings.TrimPrefix(path, "."); path != "" {
			all = append(all, l)
		}
	}
	visit("")
	return all
}

// step reads the name of an object's member, or numbers an array's item.
func step(dec *jsontext.Decoder, container jsontext.Kind, n int) string {
	if container == '[' {
		return fmt.Sprintf("[%d]", n)
	}
	name, _ := dec.ReadToken()
	if plainName.MatchString(name.String()) {
		return "." + name.String()
	}
	return "[" + quoted(name.String()) + "]"
}

func (l leaf) write(w io.Writer, indent string) {
	if l.lines == "" {
		fmt.Fprintf(w, "%s%s: %s\n", indent, l.path, l.text)
		return
	}
	fmt.Fprintf(w, "%s%s:\n", indent, l.path)
	block(w, indent+"  ", l.lines, Line)
}

func writeArguments(w io.Writer, call actions.Call) {
	all := leaves(call)
	for _, l := range all {
		l.write(w, "    ")
	}
	if len(all) == 0 {
		fmt.Fprintln(w, "    (no arguments)")
	}
}

// writeDifference shows the values that only one of two calls has.
func writeDifference(w io.Writer, before, after actions.Call) {
	only := func(mark string, these, others []leaf) {
		shared := map[leaf]bool{}
		for _, l := range others {
			shared[l] = true
		}
		for _, l := range these {
			if !shared[l] {
				l.write(w, "    "+mark+" ")
			}
		}
	}
	was, now := leaves(before), leaves(after)
	only("-", was, now)
	only("+", now, was)
}
