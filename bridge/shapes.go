package bridge

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"sync"

	"github.com/drawbridge/drawbridge/bridge/internal/catalog"
	"github.com/drawbridge/drawbridge/bridge/internal/schema"
	"github.com/drawbridge/drawbridge/bridge/internal/shape"
	"github.com/drawbridge/drawbridge/bridge/tool"
)

const (
	shapeKind = "shape/1"
	// A process learns from a tool's first results, and then from one in so many.
	firstSamples = 16
	sampleEvery  = 256
	maxShape     = 64 << 10
)

// shapes learns what results look like, for each identity apart, since a key may be data.
// Its errors are ignored: a shape is only a hint.
type shapes struct {
	memory tool.Memory

	mu   sync.Mutex
	seen map[string]int // how many results there have been, by key

	// merging is held from reading a shape to storing it.
	merging sync.Mutex
}

func shapeKey(caller tool.Caller, e *catalog.Entry) string {
	return fmt.Sprintf("%q %q %s", caller.Tenant, caller.Name, e.Digest)
}

// recall returns the shape that has been learnt so far, or nil, and its stored form.
func (s *shapes) recall(ctx context.Context, key string) (known *shape.Shape, stored []byte) {
	all, _ := s.memory.Recall(ctx, shapeKind, key)
	_ = json.Unmarshal(all[key], &known)
	return known, all[key]
}

// learn merges a result into the shape that is stored for its caller and tool.
func (s *shapes) learn(ctx context.Context, p *passage, value tool.Value) {
	key := shapeKey(p.Caller, p.entry)
	if !s.shouldSample(key) {
		return
	}
	sample := shape.Of(value.JSON, p.Arguments)
	if len(value.Binary) > 0 && sample.Items != nil && sample.Items.Fields["data"] != nil {
		sample.Items.Fields["data"].Types = []string{"bytes"}
	}

	s.merging.Lock()
	defer s.merging.Unlock()
	known, stored := s.recall(ctx, key)
	merged, err := json.Marshal(shape.Merge(known, sample))
	if err != nil || len(merged) > maxShape || bytes.Equal(merged, stored) {
		return
	}
	_ = s.memory.Keep(ctx, shapeKind, map[string][]byte{key: merged})
}

// shouldSample counts a result, and reports whether it is one to learn from.
func (s *shapes) shouldSample(key string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.seen[key]++
	return s.seen[key] <= firstSamples || s.seen[key]%sampleEvery == 0
}

// text describes the shape that has been learnt of a tool's results, or is empty.
func (s *shapes) text(ctx context.Context, caller tool.Caller, e *catalog.Entry) string {
	if known, _ := s.recall(ctx, shapeKey(caller, e)); known != nil {
		return known.String()
	}
	return ""
}

// ResultShape returns what a tool's results look like, as the JSON of a [shape.Shape], or nil if that is not known.
// It comes from the tool's output schema, or else from the results that the caller has had.
func (b *Bridge) ResultShape(ctx context.Context, caller tool.Caller, name string) []byte {
	entry := b.listed(ctx, caller, name)
	if entry == nil || checkAccess(caller, entry) != nil {
		return nil
	}
	if declared := schema.Tree(entry.Definition.OutputSchema); declared.Fields != nil {
		data, _ := json.Marshal(declared) // it holds only strings
		return data
	}
	_, learnt := b.shapes.recall(ctx, shapeKey(caller, entry))
	return learnt
}
