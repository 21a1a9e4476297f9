package journal

import "time"

// A Tick is a reading of both clocks, in milliseconds, taken Count times in a row.
type Tick struct {
	_msgpack   struct{} `msgpack:",as_array"` //nolint:unused // it tells msgpack the layout
	Wall, Mono int64
	Count      int
}

// TickSize is about what a Tick adds to a journal, in bytes.
const TickSize = 16

// A Clock gives a script the readings that it is told to, and then real ones.
// It records whichever it gave. The zero Clock is ready.
//
// The monotonic reading leaves out the time that a run was paused, so that a
// timeout in the script does not fire because a reviewer went to lunch.
type Clock struct {
	given []Tick
	used  int  // readings taken from given[0]
	stay  bool // on the last given reading

	taken   []Tick
	last    Tick
	zero    time.Time // when the monotonic clock would have read 0, had there been no pause
	skipped time.Duration
}

// Replay gives recorded readings. A script that takes more, as it may on a later
// release, gets the last one again.
func (c *Clock) Replay(ticks []Tick) { c.given, c.used, c.stay = ticks, 0, true }

// Follow gives forecast readings, and real ones once those run out.
func (c *Clock) Follow(ticks []Tick) {
	c.given, c.used, c.stay = ticks, 0, false
	if c.zero.IsZero() {
		c.rebase()
	}
}

func (c *Clock) rebase() { c.zero = time.Now().Add(-time.Duration(c.last.Mono) * time.Millisecond) }

// Skip moves the real readings forward, in place of a sleep.
func (c *Clock) Skip(d time.Duration) { c.skipped += d }

// Now takes a reading, in nanoseconds.
func (c *Clock) Now() (wall, mono int64) {
	switch {
	case len(c.given) > 0:
		c.last.Wall, c.last.Mono = c.given[0].Wall, max(c.given[0].Mono, c.last.Mono)
		if c.used++; c.used >= c.given[0].Count {
			c.given, c.used = c.given[1:], 0
		}
		c.rebase()
	case !c.stay || c.last.Wall == 0:
		if c.zero.IsZero() {
			c.rebase()
		}
		now := time.Now().Add(c.skipped)
		c.last.Wall, c.last.Mono = now.UnixMilli(), max(now.Sub(c.zero).Milliseconds(), c.last.Mono)
	}
	if n := len(c.taken) - 1; n >= 0 && c.taken[n].Wall == c.last.Wall && c.taken[n].Mono == c.last.Mono {
		c.taken[n].Count++
	} else {
		c.taken = append(c.taken, Tick{Wall: c.last.Wall, Mono: c.last.Mono, Count: 1})
	}
	return c.last.Wall * int64(time.Millisecond), c.last.Mono * int64(time.Millisecond)
}

// Take returns the readings since it was last called.
func (c *Clock) Take() []Tick {
	taken := c.taken
	c.taken = nil
	return taken
}
