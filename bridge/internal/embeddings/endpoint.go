// Package embeddings turns texts into vectors, at an OpenAI-compatible endpoint or with a model in this process.
//
// An [Endpoint] and a [Local] return a vector for every text or for none. Both are safe for concurrent use.
package embeddings

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/drawbridge/drawbridge/bridge/internal/search"
	"github.com/drawbridge/drawbridge/bridge/web"
)

const (
	maxReply = 32 << 20
	timeout  = time.Minute
)

var errBadReply = errors.New("the embeddings endpoint did not answer with one vector for each text")

// An Endpoint implements the bridge's Embedder.
type Endpoint struct {
	// URL is the whole address, which usually ends in /v1/embeddings.
	URL, Model string
	Client     *web.Client
}

// Prepare implements [search.Embedder].
func (e Endpoint) Prepare(context.Context) (search.Space, error) {
	return search.Space{Name: e.URL + " " + e.Model}, nil
}

// Embed returns a vector for each text.
func (e Endpoint) Embed(ctx context.Context, texts []string) ([][]float32, error) {
	request, err := json.Marshal(map[string]any{"model": e.Model, "input": texts, "encoding_format": "float"})
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	body, failure := e.Client.Exchange(ctx, web.Request{URL: e.URL, Body: request, MaxReply: maxReply})
	if failure != nil {
		return nil, fmt.Errorf("the embeddings endpoint %.8000s", failure.Message)
	}
	return parseVectors(body, len(texts))
}

// parseVectors reads a reply that must have count vectors, and puts them in the order of their texts.
func parseVectors(body []byte, count int) ([][]float32, error) {
	var reply struct {
		Data []struct {
			Index     int
			Embedding []float32
		}
	}
	if json.Unmarshal(body, &reply) != nil || len(reply.Data) != count {
		return nil, errBadReply
	}
	vectors := make([][]float32, count)
	for _, item := range reply.Data {
		isNewIndex := 0 <= item.Index && item.Index < count && vectors[item.Index] == nil
		if !isNewIndex || len(item.Embedding) == 0 {
			return nil, errBadReply
		}
		vectors[item.Index] = item.Embedding
	}
	return vectors, nil
}
