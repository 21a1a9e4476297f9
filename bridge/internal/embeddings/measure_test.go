package embeddings

import (
	"context"
	"encoding/csv"
	"encoding/json"
	"flag"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/drawbridge/drawbridge/bridge/internal/search"
	"github.com/drawbridge/drawbridge/bridge/tool"
	"github.com/drawbridge/drawbridge/bridge/web"
)

var (
	toolE    = flag.String("toole", "", "a folder with ToolE's tools.json and queries.csv")
	endpoint = flag.String("endpoint", "", "the URL of an endpoint on loopback, to use in place of the local model")
)

// forgetful is a memory that keeps nothing.
type forgetful struct{ tool.Memory }

func (forgetful) Recall(context.Context, string, ...string) (map[string][]byte, error) {
	return nil, nil
}
func (forgetful) Keep(context.Context, string, map[string][]byte) error { return nil }

// BenchmarkRankings scores each ranking by itself on ToolE, whether or not a search would say that nothing fits.
func BenchmarkRankings(b *testing.B) {
	if *toolE == "" {
		b.Skip("it needs the path of its data; see docs/measurements.md")
	}
	data, err := os.ReadFile(filepath.Join(*toolE, "tools.json"))
	check(b, err)
	var descriptions map[string]string
	check(b, json.Unmarshal(data, &descriptions))
	var vectors search.Vectors
	for _, name := range slices.Sorted(maps.Keys(descriptions)) {
		vectors.Documents = append(vectors.Documents, search.Document{Name: name, Source: "toole", Description: descriptions[name]})
	}
	file, err := os.Open(filepath.Join(*toolE, "queries.csv"))
	check(b, err)
	defer file.Close()
	rows, err := csv.NewReader(file).ReadAll()
	check(b, err)
	rows = rows[1:]

	var embedder search.Embedder = Endpoint{URL: *endpoint, Client: web.New(web.Options{Guard: web.Guard{Allow: []web.Allowance{web.Loopback}}})}
	if *endpoint == "" {
		embedder = prepared(b)
	}
	semantic := search.NewSemantic(embedder, forgetful{})
	defer semantic.Stop()
	check(b, semantic.Check(b.Context(), &vectors, time.Hour))
	index := search.NewIndex(vectors.Documents)

	gains := map[string]float64{}
	for i, row := range rows {
		meaning, err := semantic.Compare(b.Context(), &vectors, row[0])
		check(b, err)
		alone, _ := index.RankWith(meaning, "", 5)
		both, _ := index.RankWith(meaning, row[0], 5)
		isRight := func(document int) bool { return vectors.Documents[document].Name == row[1] }
		for name, ranked := range map[string][]int{"words": index.Rank(row[0], 5), "meaning": alone, "both": both} {
			if rank := slices.IndexFunc(ranked, isRight); rank >= 0 {
				gains[[]string{"even-", "odd-"}[i%2]+name] += 1 / math.Log2(float64(rank+2))
			}
		}
	}
	b.ReportMetric(0, "ns/op")
	for name, gain := range gains {
		b.ReportMetric(gain/float64(len(rows)/2), name)
	}
}
