package display

import (
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/aymanbagabas/go-udiff/lcs"

	"github.com/drawbridge/drawbridge/actions"
)

// These bound a diff.
const (
	maxEdits = 20
	// maxEditText bounds each side of an edit, and maxContext the text on either side of it.
	maxEditText = 1000
	maxContext  = 40
	// maxWordwise is the size of the largest passage that is compared word by word.
	maxWordwise = 64 << 10
	// maxLines bounds the lines that are compared one by one. The rest count as one line.
	maxLines = 200_000
)

// Diff compares two texts line by line, and the lines that differ word by word. Its time is linear in their size.
func Diff(was, now string) actions.TextDiff { return DiffPairs([]string{was}, []string{now}) }

// DiffPairs is [Diff] for several pairs of texts, whose edits are counted together.
func DiffPairs(was, now []string) actions.TextDiff {
	d := differ{seen: map[editKey]int{}}
	for i := range was {
		d.text = was[i]
		d.line = 1
		d.lineAt = 0
		d.compareLines(was[i], now[i])
	}
	return d.diff
}

// A differ collects edits, which must be added in the order of the old text.
type differ struct {
	diff actions.TextDiff
	// seen has the index of each distinct edit, or -1 for one that is only counted.
	seen map[editKey]int
	// text is the old text, and line the number of the line that has the offset lineAt.
	text         string
	line, lineAt int
}

// An editKey is what makes two edits the same. To switch on logging is not to switch on anonymous access.
type editKey struct{ was, now, setting string }

// pieces is a text cut into lines or words, with the offset of each and then that of its end.
type pieces struct {
	text    string
	all     []string
	offsets []int
}

func cutInto(text string, all []string) pieces {
	p := pieces{text: text, all: all, offsets: make([]int, len(all)+1)}
	for i, piece := range all {
		p.offsets[i+1] = p.offsets[i] + len(piece)
	}
	return p
}

func (p pieces) between(start, end int) string { return p.text[p.offsets[start]:p.offsets[end]] }

func (d *differ) compareLines(was, now string) {
	old := cutInto(was, strings.SplitAfterN(was, "\n", maxLines))
	changed := cutInto(now, strings.SplitAfterN(now, "\n", maxLines))
	for _, hunk := range lcs.DiffLines(old.all, changed.all) {
		for _, pair := range align(hunk, old.all, changed.all) {
			from, to := old.between(pair.Start, pair.End), changed.between(pair.ReplStart, pair.ReplEnd)
			d.compareWords(old.offsets[pair.Start], from, to)
		}
	}
}

var wordOrMark = regexp.MustCompile(`[\pL\pN\pM_]+|\r\n| +|(?s:.)`)

// compareWords takes a passage that starts at an offset of the old text.
func (d *differ) compareWords(offset int, was, now string) {
	if was == now {
		return
	}
	if was == "" || now == "" || max(len(was), len(now)) > maxWordwise {
		start, was, now := trimShared(was, now)
		d.add(offset+start, was, now)
		return
	}
	old := cutInto(was, wordOrMark.FindAllString(was, -1))
	changed := cutInto(now, wordOrMark.FindAllString(now, -1))
	for _, edit := range joinNeighbours(lcs.DiffLines(old.all, changed.all), old.all) {
		from, to := old.between(edit.Start, edit.End), changed.between(edit.ReplStart, edit.ReplEnd)
		d.add(offset+old.offsets[edit.Start], from, to)
	}
}

// trimShared cuts off the start and the end that two texts share. start is the size of that start.
func trimShared(was, now string) (start int, wasRest, nowRest string) {
	for start < min(len(was), len(now)) && was[start] == now[start] {
		start++
	}
	for start > 0 && start < len(was) && !utf8.RuneStart(was[start]) {
		start--
	}
	was, now = was[start:], now[start:]
	end := 0
	for end < min(len(was), len(now)) && was[len(was)-1-end] == now[len(now)-1-end] {
		end++
	}
	for end > 0 && !utf8.RuneStart(was[len(was)-end]) {
		end--
	}
	return start, was[:len(was)-end], now[:len(now)-end]
}

// joinNeighbours makes one edit of those that only a space keeps apart, so that a phrase is replaced as a phrase.
func joinNeighbours(edits []lcs.Diff, words []string) (joined []lcs.Diff) {
	for _, edit := range edits {
		last := len(joined) - 1
		if last >= 0 && slices.Equal(words[joined[last].End:edit.Start], []string{" "}) {
			joined[last].End = edit.End
			joined[last].ReplEnd = edit.ReplEnd
		} else {
			joined = append(joined, edit)
		}
	}
	return joined
}

func (d *differ) add(offset int, was, now string) {
	key := editKey{was: was, now: now, setting: settingBefore(d.text[:offset])}
	if i, isSeen := d.seen[key]; isSeen {
		if i >= 0 {
			d.diff.Edits[i].Count++
		}
		return
	}
	if len(d.diff.Edits) == maxEdits {
		d.seen[key] = -1
		d.diff.EditsOmitted++
		return
	}

	d.line += strings.Count(d.text[d.lineAt:offset], "\n")
	d.lineAt = offset
	d.seen[key] = len(d.diff.Edits)
	d.diff.Edits = append(d.diff.Edits, actions.TextEdit{
		Was:     actions.Clip(was, maxEditText),
		Now:     actions.Clip(now, maxEditText),
		Cut:     max(len(was), len(now)) > maxEditText,
		Setting: key.setting,
		Count:   1,
		Line:    d.line,
		Before:  contextBefore(d.text[:offset]),
		After:   contextAfter(d.text[offset+len(was):], was+now),
	})
}

// setting matches the start of a line of INI, TOML, JSON or YAML that gives a name its value.
var setting = regexp.MustCompile(`^\s*(?:export |- )?(?:([\w.-]+)\s*=|"([^"]+)"\s*:|([a-z_][\w.-]*):)`)

// settingBefore returns the name that is set on the last line of a text, or "".
func settingBefore(text string) string {
	const maxLine = 200
	end := text[max(len(text)-maxLine, 0):]
	start := strings.LastIndexByte(end, '\n') + 1
	isCut := start == 0 && len(end) < len(text)
	if isCut || !strings.ContainsAny(end[start:], "=:") {
		return ""
	}
	if names := setting.FindStringSubmatch(end[start:]); names != nil {
		return strings.Join(names[1:], "")
	}
	return ""
}

func contextBefore(text string) string {
	start := max(len(text)-maxContext, 0)
	for start < len(text) && !utf8.RuneStart(text[start]) {
		start++
	}
	if i := strings.LastIndexByte(text[start:], '\n'); i >= 0 {
		return text[start+i+1:]
	}
	if start > 0 && text[start-1] != '\n' {
		return "…" + text[start:]
	}
	return text[start:]
}

// contextAfter returns the rest of the line in which an edit ends.
func contextAfter(text, edited string) string {
	if strings.HasSuffix(edited, "\n") {
		return ""
	}
	line, _, _ := strings.Cut(text[:min(len(text), 2*maxContext)], "\n")
	return actions.Clip(strings.TrimSuffix(line, "\r"), maxContext)
}
