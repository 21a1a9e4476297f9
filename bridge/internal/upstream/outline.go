package upstream

import "regexp"

const (
	outlineDepth   = 2
	maxOutlineText = 512
	maxOutline     = 64 << 10
)

// An outline is JSON with only its top two levels, and only the start of each string. A value below those levels
// becomes 0. That is enough to tell which call a reply answers and whether the call succeeded, and it takes constant
// memory however long or deep the reply is.
type outline struct {
	text     []byte
	depth    int
	inString bool
	escaped  bool
	// length is that of the present string.
	length int
}

func (o *outline) add(data []byte) {
	for _, c := range data {
		if o.inString {
			o.addToString(c)
			continue
		}
		switch c {
		case ' ', '\t', '\r', '\n':
		case '"':
			o.inString = true
			o.length = 0
			o.keep(c)
		case '{', '[':
			if o.depth == outlineDepth {
				o.keep('0')
			}
			o.depth++
			o.keep(c)
		case '}', ']':
			o.keep(c)
			o.depth--
		default:
			o.keep(c)
		}
	}
}

// addToString leaves out each backslash and the byte after it, so that a string can be cut anywhere.
func (o *outline) addToString(c byte) {
	switch {
	case o.escaped:
		o.escaped = false
	case c == '\\':
		o.escaped = true
	case c == '"':
		o.inString = false
		o.keep(c)
	case c >= ' ' && o.length < maxOutlineText:
		o.length++
		o.keep(c)
	}
}

func (o *outline) keep(c byte) {
	if o.depth <= outlineDepth && len(o.text) < maxOutline {
		o.text = append(o.text, c)
	}
}

// notNumbers matches what Python writes for the floats that JSON lacks.
var notNumbers = regexp.MustCompile(`:-?(?:NaN|Infinity)\b`)

// json returns the outline, which is valid JSON only if it was given a whole value and nothing more.
func (o *outline) json() []byte { return notNumbers.ReplaceAll(o.text, []byte(":0")) }
