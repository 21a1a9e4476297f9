package embeddings

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/drawbridge/drawbridge/bridge/internal/bert"
	"github.com/drawbridge/drawbridge/bridge/internal/hub"
	"github.com/drawbridge/drawbridge/bridge/internal/search"
)

// The recommended model, which docs/measurements.md compares with others.
const (
	Recommended       = "sentence-transformers/all-MiniLM-L6-v2"
	RecommendedSize   = 91_000_000
	recommendedCommit = "1110a243fdf4706b3f48f1d95db1a4f5529b4d41"
	recommendedDigest = "53aa51172d142c89d9012cce15ae4d6cc0ca6895895114379cacb4fab128d9db"
)

// recommendedFloor was chosen on testdata/search/tuning.csv.
var recommendedFloor = search.Floor{Similarity: 0.505, LessPerWord: 0.04}

// A Local runs a model inside this process.
type Local struct {
	name, folder string
	progress     func(step string)
	model        atomic.Pointer[bert.Model]
	// cores bounds the texts that are worked on at once, and so the memory that a crowd of searches takes.
	cores *semaphore.Weighted
}

// NewLocal reads nothing yet. The name is looked for on the hub only if the folder is not there.
func NewLocal(name, folder string, progress func(step string)) *Local {
	cores := semaphore.NewWeighted(int64(max(runtime.GOMAXPROCS(0), 2))) // one may be indexing
	return &Local{name: name, folder: folder, progress: progress, cores: cores}
}

// Prepare implements [search.Embedder]. It fetches the model if need be, and opens it.
func (l *Local) Prepare(ctx context.Context) (search.Space, error) {
	model := l.model.Load()
	if model == nil {
		folder, err := l.fetch(ctx)
		if err != nil {
			return search.Space{}, fmt.Errorf("the model %s could not be fetched: %w", l.name, err)
		}
		if model, err = bert.Open(folder); err != nil {
			return search.Space{}, fmt.Errorf("the model %s could not be opened: %w", l.name, err)
		}
		l.model.Store(model)
	}

	space := search.Space{Name: model.Space()}
	if model.Digest == recommendedDigest {
		space.Floor = &recommendedFloor
	}
	return space, nil
}

// fetch returns the folder that has the model.
func (l *Local) fetch(ctx context.Context) (string, error) {
	if _, err := os.Stat(l.folder); !errors.Is(err, fs.ErrNotExist) {
		return l.folder, nil
	}
	model, isName := hub.Parse(l.name)
	if !isName {
		return "", errors.New("there is no such folder; a model on Hugging Face is named like " + Recommended +
			", and one at an endpoint needs a url")
	}
	if model.Name == Recommended && (model.Commit == "" || model.Commit == recommendedCommit) {
		model.Commit = recommendedCommit
		model.Digests = map[string]string{bert.WeightsFile: recommendedDigest}
	}
	client, err := hub.FromEnvironment(l.progress)
	if err != nil {
		return "", err
	}
	return client.Fetch(ctx, model, bert.Files)
}

// Embed implements [search.Embedder].
func (l *Local) Embed(ctx context.Context, texts []string) ([][]float32, error) {
	vectors := make([][]float32, len(texts))
	for i, text := range texts {
		err := l.cores.Acquire(ctx, 1)
		if err == nil {
			vectors[i], err = l.model.Load().Embed(ctx, text)
			l.cores.Release(1)
		}
		if err != nil {
			return nil, fmt.Errorf("the model %s did not answer: %w", l.name, err)
		}
	}
	return vectors, nil
}
