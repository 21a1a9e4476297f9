package embeddings

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/drawbridge/drawbridge/bridge/internal/bert"
	"github.com/drawbridge/drawbridge/bridge/internal/hub"
	"github.com/drawbridge/drawbridge/bridge/internal/search"
	"github.com/drawbridge/drawbridge/testdata/programs"
)

var (
	modelName = flag.String("model", Recommended, "the model to compare with its reference")
	reference = flag.String("vectors", "../../../testdata/search/vectors.json", "what testdata/search/reference.py gives for it")
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func prepared(t testing.TB) *Local {
	if testing.Short() {
		t.Skip("the model's tests are not short")
	}
	local := NewLocal(*modelName, "", func(step string) { t.Log(step) })
	if _, err := local.Prepare(t.Context()); err != nil {
		programs.Missing(t, "%v", err)
	}
	return local
}

func cosine(a, b []float32) float64 {
	var ab, aa, bb float64
	for i := range a {
		ab += float64(a[i] * b[i])
		aa += float64(a[i] * a[i])
		bb += float64(b[i] * b[i])
	}
	return ab / math.Sqrt(aa*bb)
}

func TestVectorsMatchTheReference(t *testing.T) {
	local := prepared(t)
	data, err := os.ReadFile(*reference)
	check(t, err)
	var vectors map[string][]float32
	check(t, json.Unmarshal(data, &vectors))
	least := math.Inf(1)
	for text, want := range vectors {
		got, err := local.Embed(t.Context(), []string{text})
		check(t, err)
		similarity := cosine(got[0], want)
		if !(similarity > 0.9999) {
			t.Errorf("%.60q has a cosine of %f", text, similarity)
		}
		least = min(least, similarity)
	}
	t.Logf("the least cosine of %d is %.7f", len(vectors), least)

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := local.Embed(ctx, []string{"a"}); !errors.Is(err, context.Canceled) {
		t.Error(err)
	}
	late, cancel := context.WithTimeout(t.Context(), 0)
	defer cancel()
	if _, err := local.Embed(late, []string{"a"}); !errors.Is(err, search.ErrBusy) {
		t.Error(err)
	}
}

func TestDamagedWeightsInTheCacheAreRefused(t *testing.T) {
	original, err := prepared(t).fetch(t.Context(), hub.Model{Name: Recommended, Commit: recommendedCommit})
	check(t, err)
	cache := t.TempDir()
	t.Setenv("HF_HUB_CACHE", cache)
	folder := filepath.Join(cache, "models--"+strings.ReplaceAll(Recommended, "/", "--"), "snapshots", recommendedCommit)
	copyChanged(t, original, folder, bert.WeightsFile, func(data []byte) []byte {
		clear(data[50_000_000:50_000_100])
		return data
	})
	_, err = NewLocal(Recommended, "", nil).Prepare(t.Context())
	if err == nil || !strings.HasSuffix(err.Error(), "not the pinned ones; to fetch it again, remove "+folder) {
		t.Error(err)
	}
}

// copyChanged makes a folder like a model's, but for one file.
func copyChanged(t *testing.T, original, folder, changed string, change func([]byte) []byte) {
	check(t, os.MkdirAll(filepath.Join(folder, "1_Pooling"), 0o700))
	for _, file := range bert.Files {
		from, to := filepath.Join(original, file), filepath.Join(folder, file)
		if file != changed {
			check(t, os.Symlink(from, to))
			continue
		}
		data, err := os.ReadFile(from)
		check(t, err)
		check(t, os.WriteFile(to, change(data), 0o600))
	}
}

func TestAFolderThatCannotBeRunExactlyIsRefused(t *testing.T) {
	original, err := prepared(t).fetch(t.Context(), hub.Model{Name: Recommended, Commit: recommendedCommit})
	check(t, err)
	replacing := func(old, replacement string) func([]byte) []byte {
		return func(data []byte) []byte { return bytes.Replace(data, []byte(old), []byte(replacement), 1) }
	}
	for _, c := range []struct {
		file   string
		change func([]byte) []byte
		want   string
	}{
		{"config.json", replacing("", ""), ""},
		{"config.json", replacing(`"bert"`, `"mpnet"`), `this is "mpnet"`},
		{"config.json", replacing(`"num_hidden_layers": 6`, `"num_hidden_layers": 999999`), "it lacks encoder.layer.6."},
		{"config.json", replacing(`"num_attention_heads": 12`, `"num_attention_heads": 0`), "out of range"},
		{"config.json", replacing(`"hidden_size": 384`, `"hidden_size": 768`), "is not F32 of the shape"},
		{"config.json", replacing(`30522`, `200`), "tokens that the model lacks"},
		{"modules.json", replacing("models.Normalize", "models.Dense"), `"Dense" cannot run`},
		{"1_Pooling/config.json", replacing(`max_tokens": false`, `max_tokens": true`), "only pooling by the mean"},
		{"tokenizer.json", replacing("BertNormalizer", "Precompiled"), "only BERT's WordPiece"},
		{"tokenizer.json", replacing("{", "<"), "tokenizer.json: invalid character"},
		{bert.WeightsFile, func([]byte) []byte { return []byte("version https://git-lfs") }, "Git LFS"},
		{bert.WeightsFile, func(data []byte) []byte { return data[:60_000_000] }, "cut short"},
	} {
		folder := t.TempDir()
		copyChanged(t, original, folder, c.file, c.change)
		space, err := NewLocal("models/mine", folder, nil).Prepare(t.Context())
		message := cmp.Or(err, errors.New("")).Error()
		if !strings.Contains(message, c.want) || (c.want == "") != (space.Floor != nil) {
			t.Errorf("got %q, want %q", message, c.want)
		}
	}
}
