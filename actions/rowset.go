package actions

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

const maxRowNumber = 1 << 20

// A RowSet is row numbers in rising order.
type RowSet []int

// ParseRowSet reads a list such as "1-3,7".
func ParseRowSet(text string) (RowSet, error) {
	var rows RowSet
	for piece := range strings.SplitSeq(text, ",") {
		first, last, ok := parseRange(piece)
		if !ok || last-first > maxRowNumber-len(rows) {
			return nil, Errorf(ErrInvalid, "%q is not a list of rows such as 1-3,7", text)
		}
		for offset := range last - first + 1 {
			rows = append(rows, first+offset)
		}
	}
	slices.Sort(rows)
	return slices.Compact(rows), nil
}

// parseRange reads "7" or "1-3".
func parseRange(text string) (first, last int, ok bool) {
	from, to, isRange := strings.Cut(text, "-")
	if !isRange {
		to = from
	}
	first, firstErr := strconv.Atoi(strings.TrimSpace(from))
	last, lastErr := strconv.Atoi(strings.TrimSpace(to))
	return first, last, firstErr == nil && lastErr == nil && 1 <= first && first <= last
}

// Has reports whether row n is in the set.
func (s RowSet) Has(n int) bool {
	_, found := slices.BinarySearch(s, n)
	return found
}

// String gives the form that [ParseRowSet] reads.
func (s RowSet) String() string {
	var pieces []string
	for i := 0; i < len(s); i++ {
		first := s[i]
		for i+1 < len(s) && s[i+1] == s[i]+1 {
			i++
		}
		if first == s[i] {
			pieces = append(pieces, strconv.Itoa(first))
		} else {
			pieces = append(pieces, fmt.Sprintf("%d-%d", first, s[i]))
		}
	}
	return strings.Join(pieces, ",")
}

// Phrase gives "row 3" or "rows 1-3,7".
func (s RowSet) Phrase() string {
	if len(s) == 1 {
		return "row " + s.String()
	}
	return "rows " + s.String()
}
