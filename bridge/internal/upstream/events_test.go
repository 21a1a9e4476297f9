package upstream

import (
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	library "github.com/tmaxmax/go-sse"
	"pgregory.net/rapid"
)

func TestEventsAreParsedAsALibraryParsesThem(t *testing.T) {
	lines := []string{"", "", "data", "data:", "data: a", "data:  b:c", "data:d", "id: 1", "id:2", "id: \x00",
		"event: e", "retry: 5", ": comment", "other: x", " data: y", "\ufeffdata: z"}
	line := rapid.Custom(func(t *rapid.T) string {
		ending := rapid.SampledFrom([]string{"\n", "\r", "\r\n"}).Draw(t, "ending")
		return rapid.SampledFrom(lines).Draw(t, "line") + ending
	})
	rapid.Check(t, func(t *rapid.T) {
		stream := rapid.SampledFrom([]string{"data: first\n", "\ufeffdata: first\n"}).Draw(t, "start")
		stream += strings.Join(rapid.SliceOf(line).Draw(t, "lines"), "")
		stream = stream[:rapid.IntRange(0, len(stream)).Draw(t, "cut")]

		var got, want [][3]string
		for e, err := range library.Read(strings.NewReader(stream), nil) {
			if err == nil && e.Data != "" {
				want = append(want, [3]string{e.Type, e.LastEventID, e.Data})
			}
		}
		events, lastID := newEventReader(iotest.OneByteReader(strings.NewReader(stream))), ""
		for {
			e, err := events.next(frame{limit: 1 << 20})
			if err != nil {
				break
			}
			if e.id != "" {
				lastID = e.id
			}
			if len(e.data.data) > 0 {
				got = append(got, [3]string{e.name, lastID, string(e.data.data)})
			}
		}
		if !slices.Equal(got, want) {
			t.Fatalf("%q gave %q, want %q", stream, got, want)
		}
	})
}
