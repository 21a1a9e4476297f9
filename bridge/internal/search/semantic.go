package search

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/drawbridge/drawbridge/bridge/tool"
)

const (
	// vectorKind names the stored form of a vector: little-endian float32, scaled to a length of 1.
	vectorKind = "vector/1"
	batchSize  = 32
	// maxEmbed is how many bytes of a document are embedded.
	maxEmbed     = 2000
	batchTimeout = time.Minute
	queryTimeout = 5 * time.Second
	// backoff is how long an endpoint that has failed is left alone.
	backoff = 10 * time.Second
)

// An Embedder turns texts into vectors.
type Embedder interface {
	Embed(ctx context.Context, texts []string) ([][]float32, error)
	// Space names the vectors that can be compared with each other.
	Space() string
}

// A Semantic ranks documents by their embeddings. It is safe for concurrent use.
type Semantic struct {
	embedder Embedder
	memory   tool.Memory
	ctx      context.Context
	cancel   context.CancelFunc
	work     sync.WaitGroup
	// turn is held by the one build that is asking the endpoint, so that no text is paid for twice.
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
	build     *build // guarded by the Semantic's lock
}

// A build is one attempt to get the vectors of some documents. Its result is guarded by the Semantic's lock.
type build struct {
	started time.Time
	done    chan struct{}
	vectors [][]float32
	err     error
}

// embed returns vectors of length 1. For a while after the endpoint has failed, it repeats that error.
func (s *Semantic) embed(ctx context.Context, timeout time.Duration, texts []string) ([][]float32, error) {
	if err := s.recentFailure(); err != nil {
		return nil, err
	}
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	vectors, err := s.embedder.Embed(limited, texts)
	if err != nil {
		if ctx.Err() == nil { // a caller that gives up is no fault of the endpoint's
			s.noteFailure(err)
		}
		return nil, err
	}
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

func (s *Semantic) noteFailure(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.failure = err
	s.failedAt = time.Now()
}

func normalize(vector []float32) {
	length := float32(math.Sqrt(float64(dot(vector, vector))))
	for i := range vector {
		vector[i] /= max(length, math.SmallestNonzeroFloat32)
	}
}

func dot(a, b []float32) (sum float32) {
	for i, x := range a {
		sum += x * b[i]
	}
	return sum
}

// buildOf returns the build that has succeeded or is under way, or starts one.
func (s *Semantic) buildOf(v *Vectors) *build {
	s.mu.Lock()
	defer s.mu.Unlock()
	if v.build != nil && v.build.err == nil {
		return v.build
	}

	b := &build{started: time.Now(), done: make(chan struct{})}
	v.build = b
	if err := s.ctx.Err(); err != nil {
		b.err = err
		close(b.done)
		return b
	}
	s.work.Go(func() {
		vectors, err := s.vectorsOf(v.Documents)
		s.mu.Lock()
		defer s.mu.Unlock()
		b.vectors = vectors
		b.err = err
		close(b.done)
	})
	return b
}

// vectorsOf returns the stored vectors of documents, and asks for those that are missing. It stores each batch as it
// comes, so a process that ends early has not wasted its work.
func (s *Semantic) vectorsOf(documents []Document) ([][]float32, error) {
	s.turn.Lock()
	defer s.turn.Unlock()
	texts := make([]string, len(documents))
	keys := make([]string, len(documents))
	for i, d := range documents {
		texts[i] = d.embeddedText()
		keys[i] = fmt.Sprintf("%x", sha256.Sum256([]byte(s.embedder.Space()+"\n"+texts[i])))
	}
	vectors, missing, err := s.recall(keys)
	if err != nil {
		return nil, err
	}

	for batch := range slices.Chunk(missing, batchSize) {
		var asked []string
		for _, i := range batch {
			asked = append(asked, texts[i])
		}
		answers, err := s.embed(s.ctx, batchTimeout, asked)
		if err != nil {
			return nil, err
		}
		fresh := map[string][]byte{}
		for n, i := range batch {
			vectors[i] = answers[n]
			fresh[keys[i]], _ = binary.Append(nil, binary.LittleEndian, answers[n]) // a slice of floats cannot fail
		}
		_ = s.memory.Keep(s.ctx, vectorKind, fresh) // it is only a cache
	}
	return vectors, nil
}

func (d Document) embeddedText() string {
	text := strings.Join([]string{d.Source, d.Name, d.Examples, d.Description, d.Details}, "\n")
	return strings.ToValidUTF8(text[:min(len(text), maxEmbed)], "")
}

// recall returns the stored vector for each key, and the indexes of the keys that have none.
func (s *Semantic) recall(keys []string) (vectors [][]float32, missing []int, _ error) {
	stored, err := s.memory.Recall(s.ctx, vectorKind, keys...)
	if err != nil {
		return nil, nil, err
	}
	vectors = make([][]float32, len(keys))
	for i, key := range keys {
		vectors[i] = make([]float32, len(stored[key])/4)
		_, err := binary.Decode(stored[key], binary.LittleEndian, vectors[i])
		if err != nil || len(vectors[i]) == 0 {
			missing = append(missing, i)
		}
	}
	return vectors, missing, nil
}

// Rank returns the documents nearest to a query. It waits for their vectors until those have taken the given time.
func (s *Semantic) Rank(
	ctx context.Context, v *Vectors, query string, limit int, patience time.Duration,
) ([]int, error) {
	b := s.buildOf(v)
	asked, err := s.embed(ctx, queryTimeout, []string{query})
	if err != nil {
		return nil, err
	}
	vectors, err := s.await(ctx, b, patience)
	if err != nil {
		return nil, err
	}

	best := leaders{limit: limit}
	for i, vector := range vectors {
		if len(vector) != len(asked[0]) {
			return nil, errors.New(
				"the embeddings endpoint has changed the size of its vectors under the same model's name")
		}
		if score := dot(vector, asked[0]); score > 0 {
			best.offer(i, score)
		}
	}
	return best.documents, nil
}

// await returns a build's vectors, if it ends within patience of its start.
func (s *Semantic) await(ctx context.Context, b *build, patience time.Duration) ([][]float32, error) {
	waiting, cancel := context.WithDeadline(ctx, b.started.Add(patience))
	defer cancel()
	select {
	case <-b.done:
	case <-waiting.Done():
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	if b.err != nil {
		return nil, b.err
	}
	if b.vectors == nil {
		return nil, errors.New("the embedding index is still being built")
	}
	return b.vectors, nil
}
