package driver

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
		key, write := string(journal.Digest(call.Tool+string(call.References), call.Arguments)), responses[i].Held != nil
		if !w.seen[key] && (!write || !call.OpenLoop) {
			clear(w.repeats)
		}
		if w.seen[key] = true; !write {
			reads[key] = true
		}
	}
	for key := range reads {
		w.repeats[key]++
		polling = polling || w.repeats[key] >= maxRepeats
	}
	return polling
}
