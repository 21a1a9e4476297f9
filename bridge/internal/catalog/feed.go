package catalog

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge/tool"
)

// A failure stands for a time that doubles up to maxBackoff, so that a loop of calls cannot start a process each.
const (
	minBackoff = time.Second
	maxBackoff = 30 * time.Second
	// brief is how long a caller that has an older answer waits for a better one that it has reason to expect.
	brief = time.Second
)

// A feed is the latest answer to a question that may be slow or fail. One request
// is under way at a time, and the last good answer is kept, on disk too.
type feed[T any] struct {
	label   string // such as "server crm"
	timeout time.Duration
	fetch   func(ctx context.Context) (*T, error)
	memory  tool.Memory // nil if nothing is to be kept
	kind    string
	key     string

	ctx     context.Context
	cancel  context.CancelFunc
	work    sync.WaitGroup
	restore sync.Once
	kept    string // the digest of what memory holds

	mu       sync.Mutex
	good     *T
	goodAt   time.Time
	latest   *attempt[T] // nil before the first has finished
	loading  *attempt[T]
	failures int
	outdated time.Time // an answer that was asked for before this is known to be wrong
}

type attempt[T any] struct {
	value             *T
	err               error
	started, finished time.Time
	done              chan struct{}
}

// A record is the stored form. Its format is in the feed's kind.
type record[T any] struct {
	At    time.Time `json:"at"`
	Value *T        `json:"value"`
}

func (f *feed[T]) start() { f.ctx, f.cancel = context.WithCancel(context.Background()) }

func (f *feed[T]) stop() {
	f.mu.Lock()
	f.cancel()
	f.mu.Unlock()
	f.work.Wait()
}

// invalidate makes the next caller ask again.
func (f *feed[T]) invalidate() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.outdated = time.Now()
}

// fresh returns an answer that was asked for after a given time. If ctx ends first, the work goes on.
func (f *feed[T]) fresh(ctx context.Context, since time.Time) (*T, error) {
	for since = f.floor(since); ; {
		a := f.begin(since)
		select {
		case <-a.done:
		case <-ctx.Done():
			return nil, fmt.Errorf("%s has not answered yet: %w", f.label, ctx.Err())
		}
		if !a.started.Before(since) {
			return a.value, a.err
		}
	}
}

func (f *feed[T]) floor(since time.Time) time.Time {
	f.mu.Lock()
	defer f.mu.Unlock()
	if failed := f.latest != nil && f.latest.err != nil; since.Before(f.outdated) && !failed {
		return f.outdated
	}
	return since
}

// Patience is how long a request may have taken before a caller makes do without its answer.
type Patience struct {
	// Stale applies if there is an older answer, and Cold if there is none.
	Stale, Cold time.Duration
}

// best returns the newest answer that patience allows, which may be nil, and why there is none better.
// Patience counts from the start of the request, so a silent server costs that wait once.
func (f *feed[T]) best(ctx context.Context, since time.Time, patience Patience) (*T, error) {
	f.restore.Do(f.recall)
	floor := f.floor(since)
	for range 2 { // the request under way may be older than a notice
		a, wait := f.begin(floor), patience.Cold
		f.mu.Lock()
		if f.good != nil {
			wait = patience.Stale
		}
		if floor != since {
			wait = max(wait, brief)
		}
		if f.failures > 0 {
			wait = min(wait, brief)
		}
		f.mu.Unlock()
		if !a.wait(ctx, a.started.Add(wait)) || !a.started.Before(floor) {
			break
		}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	switch {
	case f.failures > 0 && f.good != nil:
		return f.good, fmt.Errorf("%w; its list from %s is used", f.latest.err, f.goodAt.UTC().Format(time.RFC3339))
	case f.failures > 0:
		return nil, f.latest.err
	case f.good == nil:
		return nil, fmt.Errorf("%s is still starting, so its tools are not listed yet", f.label)
	}
	return f.good, nil
}

func (a *attempt[T]) wait(ctx context.Context, until time.Time) bool {
	select {
	case <-a.done:
		return true
	default:
	}
	select {
	case <-a.done:
		return true
	case <-time.After(time.Until(until)):
	case <-ctx.Done():
	}
	return false
}

func (f *feed[T]) current(since time.Time) *T {
	f.mu.Lock()
	defer f.mu.Unlock()
	if a := f.latest; a != nil && a.err == nil && !a.started.Before(since) && !a.started.Before(f.outdated) {
		return a.value
	}
	return nil
}

// last returns the last good answer, or nil, and asks for nothing.
func (f *feed[T]) last() *T {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.good
}

// begin returns the latest attempt if that will do, or else one that is under way.
func (f *feed[T]) begin(since time.Time) *attempt[T] {
	f.mu.Lock()
	defer f.mu.Unlock()
	if a := f.latest; a != nil && !a.started.Before(since) && !errors.Is(a.err, ErrPins) &&
		(a.err == nil || time.Since(a.finished) < min(minBackoff<<min(f.failures-1, 8), maxBackoff)) {
		return a
	}
	if f.loading != nil {
		return f.loading
	}
	a := &attempt[T]{started: time.Now(), done: make(chan struct{})}
	if f.ctx.Err() != nil {
		a.err = fmt.Errorf("%s has been stopped", f.label)
		close(a.done)
		return a
	}
	f.loading = a
	f.work.Go(func() {
		ctx, cancel := context.WithTimeout(f.ctx, f.timeout)
		defer cancel()
		f.restore.Do(f.recall)
		if a.value, a.err = f.fetch(ctx); a.err == nil {
			f.keep(a.value)
		}
		f.mu.Lock()
		defer f.mu.Unlock()
		if f.failures++; a.err == nil {
			f.good, f.goodAt, f.failures = a.value, a.started, 0
		}
		a.finished, f.latest, f.loading = time.Now(), a, nil
		close(a.done)
	})
	return a
}

// recall and keep ignore errors, since memory is only a cache.
func (f *feed[T]) recall() {
	if f.memory == nil {
		return
	}
	stored, _ := f.memory.Recall(f.ctx, f.kind, f.key)
	var r record[T]
	if json.Unmarshal(stored[f.key], &r) == nil {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.good, f.goodAt = r.Value, r.At
	}
}

func (f *feed[T]) keep(value *T) {
	if f.memory == nil {
		return
	}
	// The time is to the hour, so that a list which never changes is seldom written.
	data, err := json.Marshal(record[T]{time.Now().UTC().Truncate(time.Hour), value})
	if digest := actions.Digest(data); err == nil && digest != f.kept && f.memory.Keep(f.ctx, f.kind, map[string][]byte{f.key: data}) == nil {
		f.kept = digest
	}
}
