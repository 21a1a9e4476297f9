// Package embeddings is a client for an OpenAI-compatible embeddings endpoint.
package embeddings

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/drawbridge/drawbridge/bridge/web"
)

const maxReply = 32 << 20

// An Endpoint implements the bridge's Embedder.
type Endpoint struct {
	// URL is the whole address, which usually ends in /v1/embeddings.
	URL, Model string
	Client     *web.Client
}

// Space names the vectors that can be compared with each other.
func (e Endpoint) Space() string { return e.URL + " " + e.Model }

// Embed returns a vector for each text.
func (e Endpoint) Embed(ctx context.Context, texts []string) ([][]float32, error) {
	request, err := json.Marshal(map[string]any{"model": e.Model, "input": texts, "encoding_format": "float"})
	if err != nil {
		return nil, err
	}
	body, failure := e.Client.Exchange(ctx, web.Request{URL: e.URL, Body: request, MaxReply: maxReply})
	if failure != nil {
		return nil, fmt.Errorf("the embeddings endpoint %.8000s", failure.Message)
	}
	var reply struct {
		Data []struct {
			Index     int
			Embedding []float32
		}
	}
	wrong := errors.New("the embeddings endpoint did not answer with one vector for each text")
	if json.Unmarshal(body, &reply) != nil || len(reply.Data) != len(texts) {
		return nil, wrong
	}
	vectors := make([][]float32, len(texts))
	for _, item := range reply.Data {
		if item.Index < 0 || item.Index >= len(texts) || vectors[item.Index] != nil || len(item.Embedding) == 0 {
			return nil, wrong
		}
		vectors[item.Index] = item.Embedding
	}
	return vectors, nil
}
