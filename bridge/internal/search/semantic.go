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
	vectorKind = "vector/1" // little-endian float32, of length 1
	batchSize  = 32
	maxEmbed   = 2000 // bytes of a document
	batchTime  = time.Minute
	queryTime  = 5 * time.Second
	// rest is how long an endpoint that has failed is left alone.
	rest = 10 * time.Second
	// fusionRank is the usual constant of reciprocal rank fusion.
	fusionRank = 60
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
	turn     sync.Mutex // held by the one fill that is asking, so that no text is paid for twice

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

// Stop ends any filling.
func (s *Semantic) Stop() {
	s.mu.Lock()
	s.cancel()
	s.mu.Unlock()
	s.work.Wait()
}

// Vectors are those of one list of documents. Only Documents is set at first.
type Vectors struct {
	Documents []Document
	filling   *filling // guarded by the Semantic's lock
}

type filling struct {
	started time.Time
	done    chan struct{}
	vectors [][]float32
	err     error
}

func (s *Semantic) embed(ctx context.Context, limit time.Duration, texts []string) ([][]float32, error) {
	s.mu.Lock()
	failure, resting := s.failure, time.Since(s.failedAt) < rest
	s.mu.Unlock()
	if resting {
		return nil, failure
	}
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	vectors, err := s.embedder.Embed(limited, texts)
	if err != nil && ctx.Err() == nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.failure, s.failedAt = err, time.Now()
	}
	for _, vector := range vectors {
		length := float32(math.Sqrt(float64(dot(vector, vector))))
		for i := range vector {
			vector[i] /= max(length, math.SmallestNonzeroFloat32)
		}
	}
	return vectors, err
}

func dot(a, b []float32) (sum float32) {
	for i, x := range a {
		sum += x * b[i]
	}
	return sum
}

// begin returns the filling that has succeeded or is under way, or starts one.
func (s *Semantic) begin(v *Vectors) *filling {
	s.mu.Lock()
	defer s.mu.Unlock()
	if v.filling == nil || v.filling.err != nil {
		f := &filling{started: time.Now(), done: make(chan struct{})}
		if v.filling, f.err = f, s.ctx.Err(); f.err != nil {
			close(f.done)
			return f
		}
		s.work.Go(func() {
			vectors, err := s.fill(v.Documents)
			s.mu.Lock()
			defer s.mu.Unlock()
			f.vectors, f.err = vectors, err
			close(f.done)
		})
	}
	return v.filling
}

// fill stores each batch as it comes, so a process that ends early has not wasted its work.
func (s *Semantic) fill(documents []Document) ([][]float32, error) {
	s.turn.Lock()
	defer s.turn.Unlock()
	keys, texts := make([]string, len(documents)), make([]string, len(documents))
	for i, d := range documents {
		text := strings.Join([]string{d.Source, d.Name, d.Examples, d.Description, d.Details}, "\n")
		texts[i] = strings.ToValidUTF8(text[:min(len(text), maxEmbed)], "")
		keys[i] = fmt.Sprintf("%x", sha256.Sum256([]byte(s.embedder.Space()+"\n"+texts[i])))
	}
	stored, err := s.memory.Recall(s.ctx, vectorKind, keys...)
	if err != nil {
		return nil, err
	}
	vectors, missing := make([][]float32, len(documents)), []int(nil)
	for i, key := range keys {
		vectors[i] = make([]float32, len(stored[key])/4)
		if _, err := binary.Decode(stored[key], binary.LittleEndian, vectors[i]); err != nil || len(vectors[i]) == 0 {
			missing = append(missing, i)
		}
	}
	for batch := range slices.Chunk(missing, batchSize) {
		var asked []string
		for _, i := range batch {
			asked = append(asked, texts[i])
		}
		answers, err := s.embed(s.ctx, batchTime, asked)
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

// Rank returns the documents nearest to a query. It waits for their vectors until those have taken the given time.
func (s *Semantic) Rank(ctx context.Context, v *Vectors, query string, limit int, patience time.Duration) ([]int, error) {
	f := s.begin(v)
	asked, err := s.embed(ctx, queryTime, []string{query})
	if err != nil {
		return nil, err
	}
	waiting, cancel := context.WithDeadline(ctx, f.started.Add(patience))
	defer cancel()
	select {
	case <-f.done:
	case <-waiting.Done():
	}
	s.mu.Lock()
	vectors, err := f.vectors, f.err
	s.mu.Unlock()
	if err != nil {
		return nil, err
	} else if vectors == nil {
		return nil, errors.New("the embedding index is still being built")
	}
	best := leaders{limit: limit}
	for i, vector := range vectors {
		if len(vector) != len(asked[0]) {
			return nil, errors.New("the embeddings endpoint has changed the size of its vectors under the same model's name")
		}
		if score := dot(vector, asked[0]); score > 0 {
			best.offer(i, score)
		}
	}
	return best.documents, nil
}

// Fuse merges rankings by reciprocal rank, which needs no common scale.
func Fuse(limit int, rankings ...[]int) []int {
	scores := map[int]float32{}
	for _, ranking := range rankings {
		for rank, document := range ranking {
			scores[document] += 1 / float32(fusionRank+rank+1)
		}
	}
	best := leaders{limit: limit}
	for document, score := range scores {
		best.offer(document, score)
	}
	return best.documents
}
