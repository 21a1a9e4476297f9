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
	// given are the readings still to give, of whose first used have been given already.
	given []Tick
	used  int
	// isReplaying says to repeat the last reading once given has run out, and not to go on with real ones.
	isReplaying bool

	// taken are the readings since [Clock.Take] was last called, and last is the latest of all.
	taken []Tick
	last  Tick
	// monoZero is when the monotonic clock would have read 0, had there been no pause.
	monoZero time.Time
	skipped  time.Duration
}

// Replay gives recorded readings. A script that takes more, as it may on a later
// release, gets the last one again.
func (c *Clock) Replay(ticks []Tick) {
	c.given = ticks
	c.used = 0
	c.isReplaying = true
}

// Follow gives forecast readings, and real ones once those run out.
func (c *Clock) Follow(ticks []Tick) {
	c.given = ticks
	c.used = 0
	c.isReplaying = false
	if c.monoZero.IsZero() {
		c.rebase()
	}
}

// rebase makes real monotonic readings go on from the last reading.
func (c *Clock) rebase() {
	c.monoZero = time.Now().Add(-time.Duration(c.last.Mono) * time.Millisecond)
}

// Skip moves the real readings forward, in place of a sleep.
func (c *Clock) Skip(d time.Duration) { c.skipped += d }

// Now takes a reading, in nanoseconds.
func (c *Clock) Now() (wall, mono int64) {
	repeatsLast := c.isReplaying && c.last.Wall != 0
	switch {
	case len(c.given) > 0:
		c.readGiven()
	case !repeatsLast:
		c.readReal()
	}
	c.recordLast()
	return c.last.Wall * int64(time.Millisecond), c.last.Mono * int64(time.Millisecond)
}

func (c *Clock) readGiven() {
	tick := c.given[0]
	c.last.Wall = tick.Wall
	c.last.Mono = max(tick.Mono, c.last.Mono)
	c.rebase()

	c.used++
	if c.used >= tick.Count {
		c.given = c.given[1:]
		c.used = 0
	}
}

func (c *Clock) readReal() {
	if c.monoZero.IsZero() {
		c.rebase()
	}
	now := time.Now().Add(c.skipped)
	c.last.Wall = now.UnixMilli()
	c.last.Mono = max(now.Sub(c.monoZero).Milliseconds(), c.last.Mono)
}

// recordLast adds the last reading to those taken. A reading that equals the one before only raises its count.
func (c *Clock) recordLast() {
	if len(c.taken) > 0 {
		previous := &c.taken[len(c.taken)-1]
		if previous.Wall == c.last.Wall && previous.Mono == c.last.Mono {
			previous.Count++
			return
		}
	}
	c.taken = append(c.taken, Tick{Wall: c.last.Wall, Mono: c.last.Mono, Count: 1})
}

// Take returns the readings since it was last called.
func (c *Clock) Take() []Tick {
	taken := c.taken
	c.taken = nil
	return taken
}
