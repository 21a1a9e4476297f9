package display

import (
	"hash/fnv"
	"math/bits"
	"strings"

	"github.com/aymanbagabas/go-udiff/lcs"
)

const (
	// maxPassage is how many lines a hunk can have and still be compared as one passage.
	maxPassage = 8
	// maxShift is how far ahead a line's counterpart is looked for.
	maxShift = 32
)

// align cuts a hunk into parts that are each compared word by word. The search for hunks gives up on a text with many
// changed lines, and then leaves equal lines, added ones and reworded ones all in one hunk.
func align(hunk lcs.Diff, old, changed []string) (parts []lcs.Diff) {
	oldCount, newCount := hunk.End-hunk.Start, hunk.ReplEnd-hunk.ReplStart
	isPassage := oldCount != newCount && max(oldCount, newCount) <= maxPassage
	if isPassage || oldCount == 0 || newCount == 0 {
		return []lcs.Diff{hunk}
	}

	was, now := signatures(old[hunk.Start:hunk.End]), signatures(changed[hunk.ReplStart:hunk.ReplEnd])
	at := lcs.Diff{End: hunk.Start, ReplEnd: hunk.ReplStart}
	for len(was) > 0 || len(now) > 0 {
		fromOld, fromNew := nextStep(was, now)
		at = lcs.Diff{Start: at.End, End: at.End + fromOld, ReplStart: at.ReplEnd, ReplEnd: at.ReplEnd + fromNew}
		parts = append(parts, at)
		was = was[fromOld:]
		now = now[fromNew:]
	}
	return parts
}

// nextStep returns how many lines of each side go together next: one of each, or some that only one side has.
func nextStep(was, now []signature) (fromOld, fromNew int) {
	if len(was) == 0 || len(now) == 0 {
		return len(was), len(now)
	}
	if was[0] == now[0] {
		return 1, 1
	}
	// A later line must be at least half alike, and the better counterpart by a margin.
	const half, margin = 0.49, 0.1
	fromOld, fromNew = 1, 1
	best := max(was[0].likeness(now[0])+margin, half)
	for shift := 1; shift <= maxShift && best < 1; shift++ {
		if shift < len(now) && was[0].likeness(now[shift]) > best {
			best = was[0].likeness(now[shift]) + margin
			fromOld, fromNew = 0, shift
		}
		if shift < len(was) && was[shift].likeness(now[0]) > best {
			best = was[shift].likeness(now[0]) + margin
			fromOld, fromNew = shift, 0
		}
	}
	return fromOld, fromNew
}

// A signature has a bit for each word of a line.
type signature [4]uint64

func signatures(lines []string) []signature {
	all := make([]signature, len(lines))
	hash := fnv.New32a()
	for i, line := range lines {
		for word := range strings.FieldsSeq(line) {
			hash.Reset()
			_, _ = hash.Write([]byte(word))
			bit := hash.Sum32() % 256
			all[i][bit/64] |= 1 << (bit % 64)
		}
	}
	return all
}

// likeness is the share of their words that two lines have in common. A blank line is like no other, so that the blank
// lines between paragraphs never draw a comparison out of step.
func (s signature) likeness(other signature) float64 {
	shared, all := 0, 0
	for i := range s {
		shared += bits.OnesCount64(s[i] & other[i])
		all += bits.OnesCount64(s[i] | other[i])
	}
	return float64(shared) / float64(max(all, 1))
}
