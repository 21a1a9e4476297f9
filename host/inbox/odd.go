package inbox

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/drawbridge/drawbridge/host/display"
)

// minPeers is how many rows it takes for one to be unlike the others.
const minPeers = 5

var site = regexp.MustCompile(`^[^@\s]+@([\w.-]+)$|^\w+://([^/?#\s]*)`)

// mostly reports whether four in five of some rows are alike.
func mostly(alike, all int) bool { return all >= minPeers && alike*5 >= all*4 }

// traits are the ways in which one cell can be like another, and what to say of one that is not.
var traits = []struct {
	of     func(*cell) string
	unlike string
}{
	{func(c *cell) string { return c.key }, "differs from most rows"},
	{setOf(func(l display.Leaf) string { return string(l.Kind) }), "another type than most rows"},
	{setOf(func(l display.Leaf) string {
		match := append(site.FindStringSubmatch(l.Text), "", "", "")
		return match[1] + match[2]
	}), "another domain than most rows"},
}

// setOf looks at every item of a list, since a second recipient is as much one as the first.
func setOf(trait func(display.Leaf) string) func(*cell) string {
	return func(c *cell) string {
		all := make([]string, len(c.Leaves))
		for i, l := range c.Leaves {
			all[i] = trait(l)
		}
		slices.Sort(all)
		return strings.Join(slices.Compact(all), " ")
	}
}

// markOdd compares the cells of one argument, among so many rows. It returns the cell that most rows have, if there is one.
func markOdd(cells []*cell, rows int) (usual *cell) {
	if mostly(rows-len(cells), rows) {
		for _, c := range cells {
			c.Odd = "most rows leave this out"
		}
		return nil
	}
	for i, trait := range traits {
		counts, of, top := map[string]int{}, make([]string, len(cells)), 0
		for j, c := range cells {
			of[j] = trait.of(c)
			if counts[of[j]]++; counts[of[j]] > counts[of[top]] {
				top = j
			}
		}
		if !mostly(counts[of[top]], len(cells)) {
			continue
		}
		for j, c := range cells {
			if of[j] != of[top] {
				c.Odd = trait.unlike
			}
		}
		if i == 0 {
			return cells[top]
		}
	}
	markOutliers(cells)
	return nil
}

// magnitude is a number's value, and otherwise a length.
func (c *cell) magnitude() (size float64, isNumber bool) {
	if l := c.Leaves[0]; l.Kind == display.Number && len(c.Leaves) == 1 {
		size, _ = strconv.ParseFloat(l.Text, 64) // one that is out of range gives an infinity
		return size, true
	}
	return float64(c.length), false
}

// markOutliers finds those that lie far outside the range of the middle four fifths.
func markOutliers(cells []*cell) {
	if len(cells) < minPeers {
		return
	}
	sizes := make([]float64, len(cells))
	for i, c := range cells {
		sizes[i], _ = c.magnitude()
	}
	slices.Sort(sizes)
	edge := max(len(sizes)/10, 1)
	low, high := sizes[edge], sizes[len(sizes)-1-edge]
	for _, c := range cells {
		switch size, isNumber := c.magnitude(); {
		case c.Odd != "":
		case isNumber && size > high+5*(high-low):
			c.Odd = "far above most rows"
		case isNumber && size < low-5*(high-low):
			c.Odd = "far below most rows"
		case !isNumber && size > 3*high+40:
			c.Odd = "far longer than most rows"
		}
	}
}
