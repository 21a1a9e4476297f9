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
	// briefWait is the least that a caller waits for an answer that replaces an invalid one, and the most that it
	// waits for a source that has been failing.
	briefWait = time.Second
)

// A feed is the latest answer to a question that may be slow or fail. One request
// is under way at a time, and the last good answer is kept, on disk too.
type feed[T any] struct {
	label   string // such as "server crm"
	timeout time.Duration
	fetch   func(ctx context.Context) (*T, error)
	// memory keeps the last good answer under kind and key. It is nil if nothing is to be kept.
	memory    tool.Memory
	kind, key string

	ctx        context.Context // ends when the feed is stopped
	cancel     context.CancelFunc
	work       sync.WaitGroup
	recallOnce sync.Once
	kept       string // the digest of what memory holds; only the request under way uses it

	mu       sync.Mutex
	good     *T          // the last good answer, or nil
	goodAt   time.Time   // when that was asked for
	latest   *request[T] // the last to have finished, or nil
	loading  *request[T] // the one under way, or nil
	failures int         // in a row
	outdated time.Time   // an answer that was asked for before this is known to be wrong
}

// A request is one call of a feed's fetch. Only started may be read before done is closed.
type request[T any] struct {
	value             *T
	err               error
	started, finished time.Time
	done              chan struct{}
}

// startedSince reports whether the request was made at or after a time.
func (r *request[T]) startedSince(t time.Time) bool { return !r.started.Before(t) }

// wait reports whether the request finishes by a given time, and before ctx ends.
func (r *request[T]) wait(ctx context.Context, until time.Time) bool {
	select {
	case <-r.done:
		return true
	default:
	}
	select {
	case <-r.done:
		return true
	case <-time.After(time.Until(until)):
		return false
	case <-ctx.Done():
		return false
	}
}

// A record is the stored form of an answer. Its format is in the feed's kind.
type record[T any] struct {
	At    time.Time `json:"at"`
	Value *T        `json:"value"`
}

func (f *feed[T]) start() { f.ctx, f.cancel = context.WithCancel(context.Background()) }

// stop cancels the request under way, and waits for it. The lock keeps another from starting meanwhile.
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
	since = f.oldestUsable(since)
	for {
		r := f.requestSince(since)
		select {
		case <-r.done:
		case <-ctx.Done():
			return nil, fmt.Errorf("%s has not answered yet: %w", f.label, ctx.Err())
		}
		if r.startedSince(since) {
			return r.value, r.err
		}
	}
}

// oldestUsable moves since forward to the time of the last invalidation. After a failure it does not, so that an
// invalidation cannot cut the backoff short.
func (f *feed[T]) oldestUsable(since time.Time) time.Time {
	f.mu.Lock()
	defer f.mu.Unlock()
	hasFailed := f.latest != nil && f.latest.err != nil
	if since.Before(f.outdated) && !hasFailed {
		return f.outdated
	}
	return since
}

// Patience is how long a request may have taken before a caller makes do without its answer.
type Patience struct {
	// Stale applies if there is an older answer, and Cold if there is none.
	Stale, Cold time.Duration
	// EvenIfFailing gives a source that has been failing as long as any other.
	EvenIfFailing bool
}

// best returns the newest answer that patience allows, which may be nil, and why there is none better.
// Patience counts from the start of the request, so a silent server costs that wait once.
func (f *feed[T]) best(ctx context.Context, since time.Time, patience Patience) (*T, error) {
	f.recallOnce.Do(f.recall)
	oldest := f.oldestUsable(since)
	wasInvalidated := oldest != since

	// The request under way may be older than the invalidation, and a second one is then needed.
	for range 2 {
		r := f.requestSince(oldest)
		finished := r.wait(ctx, r.started.Add(f.timeToWait(patience, wasInvalidated)))
		if !finished || r.startedSince(oldest) {
			break
		}
	}
	return f.lastAndWhy()
}

func (f *feed[T]) timeToWait(patience Patience, wasInvalidated bool) time.Duration {
	f.mu.Lock()
	defer f.mu.Unlock()
	wait := patience.Cold
	if f.good != nil {
		wait = patience.Stale
	}
	if wasInvalidated {
		wait = max(wait, briefWait)
	}
	if f.failures > 0 && !patience.EvenIfFailing {
		wait = min(wait, briefWait)
	}
	return wait
}

// lastAndWhy returns the last good answer, which may be nil, and why there is none better.
func (f *feed[T]) lastAndWhy() (*T, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.good, f.whyNoneBetter()
}

// whyNoneBetter returns nil if the last good answer is the latest. The caller holds f.mu.
func (f *feed[T]) whyNoneBetter() error {
	switch {
	case f.failures > 0 && f.good != nil:
		return fmt.Errorf("%w; its list from %s is used", f.latest.err, f.goodAt.UTC().Format(time.RFC3339))
	case f.failures > 0:
		return f.latest.err
	case f.good == nil:
		return fmt.Errorf("%s is still starting, so its tools are not listed yet", f.label)
	}
	return nil
}

// current returns the latest answer if it is good, valid and was asked for after a given time. It asks for nothing.
func (f *feed[T]) current(since time.Time) *T {
	f.mu.Lock()
	defer f.mu.Unlock()
	r := f.latest
	if r == nil || r.err != nil || !r.startedSince(since) || !r.startedSince(f.outdated) {
		return nil
	}
	return r.value
}

// isLoading reports whether a request is under way.
func (f *feed[T]) isLoading() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.loading != nil
}

// last returns the last good answer, or nil, and asks for nothing.
func (f *feed[T]) last() *T {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.good
}

// requestSince returns the latest request if that will do, or else the one under way, which it starts if need be.
// A request that was already under way may be older than since.
func (f *feed[T]) requestSince(since time.Time) *request[T] {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.latestStands(since) {
		return f.latest
	}
	if f.loading != nil {
		return f.loading
	}

	r := &request[T]{started: time.Now(), done: make(chan struct{})}
	if f.ctx.Err() != nil {
		r.err = fmt.Errorf("%s has been stopped", f.label)
		close(r.done)
		return r
	}
	f.loading = r
	f.work.Go(func() { f.load(r) })
	return r
}

// latestStands reports whether the latest request is new enough, and either succeeded or is within its backoff.
// The caller holds f.mu.
func (f *feed[T]) latestStands(since time.Time) bool {
	r := f.latest
	switch {
	case r == nil || !r.startedSince(since):
		return false
	case r.err == nil:
		return true
	case errors.Is(r.err, ErrPins): // the source is not at fault, so there is no backoff
		return false
	}
	backoff := min(minBackoff<<min(f.failures-1, 8), maxBackoff)
	return time.Since(r.finished) < backoff
}

// load carries out a request, and publishes its result.
func (f *feed[T]) load(r *request[T]) {
	ctx, cancel := context.WithTimeout(f.ctx, f.timeout)
	defer cancel()
	f.recallOnce.Do(f.recall)
	r.value, r.err = f.fetch(ctx)
	if r.err == nil {
		f.keep(r.value)
	}

	f.mu.Lock()
	defer f.mu.Unlock()
	if r.err != nil {
		f.failures++
	} else {
		f.failures = 0
		f.good = r.value
		f.goodAt = r.started
	}
	r.finished = time.Now()
	f.latest = r
	f.loading = nil
	close(r.done)
}

// recall loads the answer that an earlier process kept. It ignores errors, since memory is only a cache.
func (f *feed[T]) recall() {
	if f.memory == nil {
		return
	}
	stored, _ := f.memory.Recall(f.ctx, f.kind, f.key)
	var r record[T]
	if json.Unmarshal(stored[f.key], &r) != nil {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.good = r.Value
	f.goodAt = r.At
}

// keep stores an answer, unless memory already has it. It ignores errors, since memory is only a cache.
func (f *feed[T]) keep(value *T) {
	if f.memory == nil {
		return
	}
	// The time is to the hour, so that a list which never changes is seldom written.
	data, err := json.Marshal(record[T]{At: time.Now().UTC().Truncate(time.Hour), Value: value})
	if err != nil {
		return
	}
	digest := actions.Digest(data)
	if digest == f.kept {
		return
	}
	if err := f.memory.Keep(f.ctx, f.kind, map[string][]byte{f.key: data}); err == nil {
		f.kept = digest
	}
}
