package redact

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

const markerWord = "REDACTED-BY-DRAWBRIDGE"

func marker(kind string) string { return "[" + markerWord + ":" + kind + "]" }

// inBase64 returns how a word shows in base64, at each of its three alignments.
func inBase64(word string) (forms []string) {
	for skip := range 3 {
		rest := word[skip:]
		forms = append(forms, base64.StdEncoding.EncodeToString([]byte(rest[:len(rest)/3*3])))
	}
	return forms
}

var (
	// writtenForms are how the marker stands in a result: as text, or inside a binary block.
	writtenForms = append(inBase64(markerWord), markerWord)
	// encodedForms are the usual changes to the marker, in the encodings in which APIs take a file's content.
	encodedForms = encodedMarkers()
)

func encodedMarkers() (forms []string) {
	for _, word := range []string{markerWord, strings.ToLower(markerWord), "Redacted-By-Drawbridge"} {
		for _, separator := range []string{"-", "_", " ", ""} {
			changed := strings.ReplaceAll(word, "-", separator)
			forms = append(forms, hex.EncodeToString([]byte(changed)))
			forms = append(forms, inBase64(changed)...)
		}
	}
	return forms
}

const (
	// gap is what a script may have put in the place of a hyphen: punctuation, or an escape for it.
	gap = `(?:[^a-z]|\\[a-z]|%[0-9a-f]{2}|&#?\w{1,8};){0,12}`
	// kindStart is the first word of each kind of marker.
	kindStart = `(?:secret|pattern|password|private|aws|github|gitlab|slack|stripe|api|google|drawbridge|vault|npm|` +
		`jwt|bearer)`
	// sentence is the marker's word as anyone might write it. It counts only if a kind follows.
	sentence = "redacted by draw"
)

// These read text in lower case. Each starts with a literal, which keeps it fast on long text.
var (
	markerHead = regexp.MustCompile(`redacted` + gap + `by` + gap + `draw(bridge` + gap + kindStart + `)?`)
	markerTail = regexp.MustCompile(`drawbridge:` + kindStart + `(?:-key|-token)?\]`)
)

// Marked reports whether a JSON text holds a marker, even one that was cut, encoded, or changed in case or punctuation.
func Marked(text []byte) bool {
	if bytes.Contains(text, []byte(`\u`)) {
		if plain, err := jsontext.AppendFormat(nil, text); err == nil { // drops needless escapes
			text = plain
		}
	}
	text = bytes.ReplaceAll(text, []byte(`\r`), nil)
	text = bytes.ReplaceAll(text, []byte(`\n`), nil) // wrapping can break a line anywhere
	if slices.ContainsFunc(encodedForms, func(form string) bool { return bytes.Contains(text, []byte(form)) }) {
		return true
	}
	text = bytes.ToLower(text)
	isMarker := func(match []byte) bool { return string(match) != sentence }
	return slices.ContainsFunc(markerHead.FindAll(text, -1), isMarker) || markerTail.Match(text)
}

// Count returns how many markers a redacted text holds.
func Count(text []byte) (n int) {
	for _, form := range writtenForms {
		n += bytes.Count(text, []byte(form))
	}
	return n
}

// HidesConfigured reports whether a text holds the marker of a configured secret, and not only those of shapes.
func HidesConfigured(text []byte) bool {
	return bytes.Contains(bytes.ToLower(text), []byte("drawbridge:secret"))
}
