package engine

import (
	"github.com/drawbridge/drawbridge/bridge"
	"github.com/drawbridge/drawbridge/guest"
	"github.com/drawbridge/drawbridge/host/internal/journal"
)

// maxRepeats is how often a look-ahead may make one read while it gets nowhere.
const maxRepeats = 3

// A pollWatch notices a script that waits for its own writes to show, as in
// `while balance() < 100: top_up()`. In a look-ahead they never will.
//
// A script gets somewhere when it makes a new read, or a new write in a loop that
// only its items can end. So a loop over records may read its settings each time.
type pollWatch struct {
	seen    map[string]bool
	repeats map[string]int
}

// see takes a batch, and reports whether the script is polling.
func (w *pollWatch) see(calls []guest.Call, responses []bridge.Response) (polling bool) {
	if w.seen == nil {
		w.seen, w.repeats = map[string]bool{}, map[string]int{}
	}
	reads := map[string]bool{}
	for i, call := range calls {
		foresight, isWrite := foresightOf(call), responses[i].Held != nil
		if foresight.Obstacle != "" {
			continue // its arguments are not known
		}
		key := string(journal.Digest(call.Tool+string(foresight.References), call.Arguments, call.Full))
		if !w.seen[key] && (!isWrite || !foresight.OpenLoop) {
			clear(w.repeats)
		}
		w.seen[key] = true
		if !isWrite {
			reads[key] = true
		}
	}
	for key := range reads {
		w.repeats[key]++
		polling = polling || w.repeats[key] >= maxRepeats
	}
	return polling
}
