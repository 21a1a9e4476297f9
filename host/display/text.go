// Package display prepares what scripts, agents and servers wrote for a person to read, in a
// terminal, a page or a spreadsheet. Nothing in such text can act there, or hide.
//
// The package keeps no state, so calls may run concurrently.
package display

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"
	"unicode/utf16"

	"github.com/dustin/go-humanize"
	"github.com/go-json-experiment/json/jsontext"
)

// Acts reports whether a character controls a terminal or the direction of text. Line breaks and tabs do not.
func Acts(r rune) bool {
	if r == '\n' || r == '\t' {
		return false
	}
	return unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)
}

// Hides reports whether a character cannot be seen, or told from a space.
func Hides(r rune) bool {
	if !unicode.IsPrint(r) {
		return true
	}
	if r <= unicode.MaxASCII {
		return false
	}
	const brailleBlank = '\u2800'
	return r == brailleBlank || unicode.In(r, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point)
}

func replace(text string, unsafe func(rune) bool, with func(rune) string) string {
	var out strings.Builder
	for _, r := range text {
		if unsafe(r) {
			out.WriteString(with(r))
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

// Named puts a name such as <U+202E> in place of each unsafe character.
func Named(text string, unsafe func(rune) bool) string {
	return replace(text, unsafe, func(r rune) string { return fmt.Sprintf("<%U>", r) })
}

// Escaped writes each unsafe character of a JSON text as an escape.
func Escaped(text string, unsafe func(rune) bool) string {
	return replace(text, unsafe, func(r rune) (text string) {
		for _, unit := range utf16.AppendRune(nil, r) {
			text += fmt.Sprintf(`\u%04x`, unit)
		}
		return text
	})
}

// Line returns text as one line, with a name in place of each line break and invisible character.
func Line(text string) string { return Named(text, Hides) }

// Quoted returns text as a JSON string on one line, with nothing hidden.
func Quoted(text string) string {
	data, _ := jsontext.AppendQuote(nil, text) // invalid UTF-8 is replaced
	return Escaped(string(data), Hides)
}

// Count gives "1 row" or "2,000 rows".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return humanize.Comma(int64(n)) + " " + noun
}

// Tool gives "update_ticket on crm".
func Tool(name string) string {
	if parts := strings.SplitN(name, ":", 3); len(parts) == 3 {
		name = parts[2] + " on " + parts[1]
	}
	return Line(name)
}

// Tools gives "200 × update_ticket on crm, 1 × refund on shop", the most frequent first.
func Tools(counts map[string]int) string {
	const most = 6
	names := slices.SortedFunc(maps.Keys(counts), func(a, b string) int {
		return cmp.Or(counts[b]-counts[a], strings.Compare(a, b))
	})
	var parts []string
	for _, name := range names[:min(len(names), most)] {
		parts = append(parts, humanize.Comma(int64(counts[name]))+" × "+Tool(name))
	}
	if len(names) > most {
		parts = append(parts, "and "+Count(len(names)-most, "more tool"))
	}
	return strings.Join(parts, ", ")
}
