package review

import (
	"regexp"
	"slices"
	"strings"

	"github.com/drawbridge/drawbridge/host/display"
)

// minPeers is how many rows it takes for one to be unlike the others.
const minPeers = 5

// mostly reports whether four in five of some rows are alike.
func mostly(alike, all int) bool { return all >= minPeers && alike*5 >= all*4 }

// markOdd marks those cells of one argument that stand out. The table has so many rows.
func markOdd(cells []*Cell, rows int) {
	if mostly(rows-len(cells), rows) {
		for _, c := range cells {
			c.Odd = "most rows leave this out"
		}
		return
	}
	if markMinority(cells, func(c *Cell) string { return c.key }, "differs from most rows") {
		for _, c := range cells {
			c.Usual = c.Odd == ""
		}
		return
	}
	markMinority(cells, ofEveryLeaf(kindOf), "another type than most rows")
	markMinority(cells, ofEveryLeaf(domainOf), "another domain than most rows")
	markOutliers(cells)
}

// markMinority reports whether most cells share a trait. If they do, it gives each of the others the mark.
func markMinority(cells []*Cell, traitOf func(*Cell) string, mark string) (hasMajority bool) {
	traits := make([]string, len(cells))
	counts := map[string]int{}
	var commonest string
	for i, c := range cells {
		trait := traitOf(c)
		traits[i] = trait
		counts[trait]++
		if counts[trait] > counts[commonest] {
			commonest = trait
		}
	}
	if !mostly(counts[commonest], len(cells)) {
		return false
	}
	for i, c := range cells {
		if traits[i] != commonest {
			c.Odd = mark
		}
	}
	return true
}

// ofEveryLeaf makes a trait of a cell from the set of its leaves' traits, since a second recipient is as much one as
// the first.
func ofEveryLeaf(traitOf func(display.Leaf) string) func(*Cell) string {
	return func(c *Cell) string {
		traits := make([]string, len(c.Leaves))
		for i, leaf := range c.Leaves {
			traits[i] = traitOf(leaf)
		}
		slices.Sort(traits)
		return strings.Join(slices.Compact(traits), " ")
	}
}

func kindOf(leaf display.Leaf) string { return string(leaf.Kind) }

// emailOrURL has the domain in its first group or its second.
var emailOrURL = regexp.MustCompile(`^[^@\s]+@([\w.-]+)$|^\w+://([^/?#\s]*)`)

func domainOf(leaf display.Leaf) string {
	match := emailOrURL.FindStringSubmatch(leaf.Text)
	if match == nil {
		return ""
	}
	return match[1] + match[2]
}

// markOutliers marks the cells that lie far outside the range of the middle three fifths.
func markOutliers(cells []*Cell) {
	if len(cells) < minPeers {
		return
	}
	sizes := make([]float64, len(cells))
	for i, c := range cells {
		sizes[i], _ = c.Magnitude()
	}
	slices.Sort(sizes)
	fifth := len(sizes) / 5
	low, high := sizes[fifth], sizes[len(sizes)-1-fifth]
	margin := 8 * (high - low)

	for _, c := range cells {
		size, isNumber := c.Magnitude()
		switch {
		case c.Odd != "":
		case isNumber && size > high+margin:
			c.Odd = "far above most rows"
		case isNumber && size < low-margin:
			c.Odd = "far below most rows"
		case !isNumber && size > 3*high+40:
			c.Odd = "far longer than most rows"
		}
	}
}
