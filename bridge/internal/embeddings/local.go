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
var recommendedFloor = search.Floor{Similarity: 0.378, LessPerWord: 0.04, MoreForService: 0.2}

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
		var err error
		if model, err = l.open(ctx); err != nil {
			return search.Space{}, fmt.Errorf("the model %s could not be loaded: %w", l.name, err)
		}
		l.model.Store(model)
	}

	space := search.Space{Name: model.Space()}
	if model.Digest == recommendedDigest {
		space.Floor = &recommendedFloor
	}
	return space, nil
}

func (l *Local) open(ctx context.Context) (*bert.Model, error) {
	if _, err := os.Stat(l.folder); !errors.Is(err, fs.ErrNotExist) {
		return bert.Open(l.folder)
	}
	wanted, isName := hub.Parse(l.name)
	if !isName {
		return nil, fmt.Errorf("there is no folder %s; a model on Hugging Face is named OWNER/NAME, "+
			"with @ and 40 hex digits for a commit, and one at an endpoint needs a url", l.folder)
	}
	if wanted.Name == Recommended && (wanted.Commit == "" || wanted.Commit == recommendedCommit) {
		wanted.Commit = recommendedCommit
		wanted.Digests = map[string]string{bert.WeightsFile: recommendedDigest}
	}
	folder, err := l.fetch(ctx, wanted)
	if err != nil {
		return nil, err
	}

	model, err := bert.Open(folder)
	if digest := wanted.Digests[bert.WeightsFile]; err == nil && digest != "" && model.Digest != digest {
		err = errors.New("its weights are not the pinned ones")
	}
	if err != nil {
		return nil, fmt.Errorf("%w; to fetch it again, remove %s", err, folder)
	}
	return model, nil
}

// fetch returns a folder that has a model. The weights are fetched only if the rest says that it can run.
func (l *Local) fetch(ctx context.Context, model hub.Model) (string, error) {
	client, err := hub.FromEnvironment(l.progress)
	if err != nil {
		return "", err
	}
	folder, err := client.Fetch(ctx, model, bert.SettingsFiles)
	if err != nil {
		return "", err
	}
	if err := bert.CheckSettings(folder); err != nil {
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
		if errors.Is(err, context.DeadlineExceeded) {
			return nil, search.ErrBusy
		}
		if err != nil {
			return nil, fmt.Errorf("the model %s did not answer: %w", l.name, err)
		}
	}
	return vectors, nil
}
