package search

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/drawbridge/drawbridge/bridge/tool"
)

const (
	batchTimeout = 5 * time.Minute
	queryTimeout = 5 * time.Second
	// patience is how long searches wait for new vectors, in all. Those that are stored take less.
	patience = 2 * time.Second
	// backoff is how long an embedder that has failed is left alone.
	backoff = 10 * time.Second
)

var errNotReady = errors.New("the index by meaning is not ready yet; `drawbridge check` waits for it")

// ErrBusy is an embedder's error when it is sound, but had no time for a text.
var ErrBusy = errors.New("the model is busy")

// An Embedder turns texts into vectors.
type Embedder interface {
	// Prepare does whatever must come before Embed, such as fetching a model. It is quick once it has succeeded, and
	// two calls of it never overlap.
	Prepare(ctx context.Context) (Space, error)
	Embed(ctx context.Context, texts []string) ([][]float32, error)
}

// A Space is a set of vectors that can be compared with each other.
type Space struct {
	Name string
	// Floor is nil unless the model has been measured.
	Floor *Floor
}

// A Semantic ranks documents by their embeddings. It is safe for concurrent use.
type Semantic struct {
	embedder Embedder
	memory   tool.Memory
	ctx      context.Context
	cancel   context.CancelFunc
	work     sync.WaitGroup
	// preparing is held during the embedder's Prepare.
	preparing sync.Mutex
	// turn is held for one batch of a build, so that no text is paid for twice, and no build waits for all of another.
	turn sync.Mutex

	mu       sync.Mutex
	failure  error
	failedAt time.Time
}

// NewSemantic asks the embedder for nothing yet.
func NewSemantic(embedder Embedder, memory tool.Memory) *Semantic {
	s := &Semantic{embedder: embedder, memory: memory}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	return s
}

// Stop ends the builds that are under way, and waits for them.
func (s *Semantic) Stop() {
	s.mu.Lock()
	s.cancel()
	s.mu.Unlock()
	s.work.Wait()
}

// Vectors are those of one list of documents. Only Documents is set at first.
type Vectors struct {
	Documents []Document
	// These are guarded by the Semantic's lock.
	build        *build
	firstStarted time.Time
}

// A build is one attempt to get the vectors of some documents. Its result is set before done is closed.
type build struct {
	cancel  context.CancelFunc
	done    chan struct{}
	space   Space
	vectors [][]float32
	err     error
}

// embed returns vectors of length 1. For a while after the embedder has failed, it repeats that error.
func (s *Semantic) embed(ctx context.Context, timeout time.Duration, texts []string) ([][]float32, error) {
	if err := s.recentFailure(); err != nil {
		return nil, err
	}
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	vectors, err := s.embedder.Embed(limited, texts)
	if err != nil {
		isEmbeddersFault := ctx.Err() == nil && !errors.Is(err, ErrBusy)
		if isEmbeddersFault {
			s.noteOutcome(err)
		}
		return nil, err
	}
	s.noteOutcome(nil)
	for _, vector := range vectors {
		normalize(vector)
	}
	return vectors, nil
}

func (s *Semantic) recentFailure() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Since(s.failedAt) < backoff {
		return s.failure
	}
	return nil
}

// noteOutcome keeps the embedder's latest error, which is nil after a success.
func (s *Semantic) noteOutcome(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.failure = err
	if err != nil {
		s.failedAt = time.Now()
	}
}

func (s *Semantic) prepare() (Space, error) {
	s.preparing.Lock()
	defer s.preparing.Unlock()
	if err := s.recentFailure(); err != nil {
		return Space{}, err
	}
	space, err := s.embedder.Prepare(s.ctx)
	s.noteOutcome(err)
	return space, err
}

// Go runs a function in the background. [Semantic.Stop] cancels its context and waits for it.
func (s *Semantic) Go(work func(ctx context.Context)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx.Err() == nil {
		s.work.Go(func() { work(s.ctx) })
	}
}

// Start begins to build vectors, unless they are built or under way.
func (s *Semantic) Start(v *Vectors) { s.ensureBuild(v) }

// Abandon ends the work on vectors that will not be used again.
func (s *Semantic) Abandon(v *Vectors) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if v.build != nil {
		v.build.cancel()
	}
}

// ensureBuild returns the build that has succeeded or is under way, or starts one. It also says until when a search
// may wait for it.
func (s *Semantic) ensureBuild(v *Vectors) (_ *build, deadline time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if v.build == nil {
		v.firstStarted = time.Now()
	}
	if v.build == nil || v.build.isDone() && v.build.err != nil {
		v.build = s.startBuild(v.Documents)
	}
	return v.build, v.firstStarted.Add(patience)
}

// startBuild is called with the lock held.
func (s *Semantic) startBuild(documents []Document) *build {
	ctx, cancel := context.WithCancel(s.ctx)
	b := &build{cancel: cancel, done: make(chan struct{}), err: ctx.Err()}
	if b.err != nil {
		close(b.done)
		return b
	}
	s.work.Go(func() {
		defer cancel()
		defer close(b.done)
		if b.space, b.err = s.prepare(); b.err == nil {
			b.vectors, b.err = s.vectorsOf(ctx, b.space, documents)
		}
	})
	return b
}

func (b *build) isDone() bool {
	select {
	case <-b.done:
		return true
	default:
		return false
	}
}

// await returns nil once a build has succeeded. If the build outlasts the deadline and follows a failure, that
// failure is the error.
func (s *Semantic) await(ctx context.Context, b *build, deadline time.Time) error {
	waiting, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	select {
	case <-b.done:
	case <-waiting.Done():
	}
	if b.isDone() {
		return b.err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return cmp.Or(s.failure, errNotReady)
}

// Compare returns how near a query is to each document. It waits only a moment for vectors that are being built.
func (s *Semantic) Compare(ctx context.Context, v *Vectors, query string) (Meaning, error) {
	b, deadline := s.ensureBuild(v)
	if err := s.await(ctx, b, deadline); err != nil {
		return Meaning{}, err
	}
	asked, err := s.embed(ctx, queryTimeout, []string{clip(query, maxQuery)})
	if err != nil {
		return Meaning{}, err
	}

	meaning := Meaning{similarities: make([]float32, len(b.vectors)), floor: b.space.Floor}
	for i, vector := range b.vectors {
		if vector != nil && len(vector) != len(asked[0]) {
			return Meaning{}, errVectorSize
		}
		meaning.similarities[i] = dot(vector, asked[0])
	}
	return meaning, nil
}

// Check waits up to a time for vectors, and returns why a search could not use them, or nil.
func (s *Semantic) Check(ctx context.Context, v *Vectors, wait time.Duration) error {
	b, _ := s.ensureBuild(v)
	if err := s.await(ctx, b, time.Now().Add(wait)); err != nil {
		return err
	}
	_, err := s.Compare(ctx, v, "check")
	return err
}
