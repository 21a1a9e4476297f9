package actions

import (
	"strings"
	"unicode/utf8"
)

// Clip returns at most limit bytes of a text, as valid UTF-8, with a mark if it was cut.
func Clip(text string, limit int) string {
	if len(text) > limit {
		for limit > 0 && !utf8.RuneStart(text[limit]) {
			limit--
		}
		text = text[:limit] + "…"
	}
	return strings.ToValidUTF8(text, "\ufffd")
}
