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
)

const (
	// vectorKind names the stored form of a vector: little-endian float32, scaled to a length of 1.
	vectorKind = "vector/1"
	batchSize  = 32

	// These are how many bytes are embedded of a description, of a whole part, and of a query. More only blurs a vector.
	maxDescription = 300
	maxPart        = 400
	maxQuery       = 1000
)

var errVectorSize = errors.New("the embeddings endpoint has changed the size of its vectors under the same model's name")

// A part is a text that is embedded by itself. A document's vector is the weighted sum of those of its parts.
type part struct {
	text   string
	weight float32
}

func (d Document) parts() []part {
	all := []part{
		{text: clip(d.Description, maxDescription) + " " + d.Details, weight: 1},
		{text: spaced(clip(d.Name, maxPart)), weight: 0.5},
		{text: spaced(d.Source), weight: 0.15},
		{text: d.Examples, weight: 1},
	}
	for i, p := range all {
		all[i].text = clip(p.text, maxPart)
	}
	return slices.DeleteFunc(all, func(p part) bool { return p.text == "" })
}

func clip(text string, limit int) string {
	text = strings.TrimSpace(text)
	return strings.ToValidUTF8(text[:min(len(text), limit)], "")
}

// vectorsOf returns a vector of length 1 for each document, or an empty one for a document that has no text.
func (s *Semantic) vectorsOf(ctx context.Context, space Space, documents []Document) ([][]float32, error) {
	var texts []string
	for _, d := range documents {
		for _, p := range d.parts() {
			texts = append(texts, p.text)
		}
	}
	slices.Sort(texts)
	known, err := s.vectorsOfTexts(ctx, space, slices.Compact(texts))
	if err != nil {
		return nil, err
	}

	vectors := make([][]float32, len(documents))
	for i, d := range documents {
		if vectors[i], err = weightedSum(d.parts(), known); err != nil {
			return nil, err
		}
		normalize(vectors[i])
	}
	return vectors, nil
}

func weightedSum(parts []part, known map[string][]float32) (sum []float32, _ error) {
	for _, p := range parts {
		vector := known[p.text]
		if sum == nil {
			sum = make([]float32, len(vector))
		}
		if len(vector) != len(sum) {
			return nil, errVectorSize
		}
		for i, x := range vector {
			sum[i] += p.weight * x
		}
	}
	return sum, nil
}

// vectorsOfTexts returns the stored vectors of texts, and asks for those that are missing.
func (s *Semantic) vectorsOfTexts(ctx context.Context, space Space, texts []string) (map[string][]float32, error) {
	vectors := map[string][]float32{}
	missing, err := s.recall(ctx, space, texts, vectors)
	if err != nil {
		return nil, err
	}
	for batch := range slices.Chunk(missing, batchSize) {
		if err := s.addBatch(ctx, space, batch, vectors); err != nil {
			return nil, err
		}
	}
	return vectors, nil
}

// addBatch adds the vectors of some texts. It stores them at once, so a process that ends early has not wasted its work.
func (s *Semantic) addBatch(ctx context.Context, space Space, texts []string, vectors map[string][]float32) error {
	s.turn.Lock()
	defer s.turn.Unlock()
	missing, err := s.recall(ctx, space, texts, vectors) // another build may have had them since
	if err != nil || missing == nil {
		return err
	}
	answers, err := s.embed(ctx, batchTimeout, missing)
	if err != nil {
		return err
	}
	fresh := map[string][]byte{}
	for i, text := range missing {
		vectors[text] = answers[i]
		fresh[space.key(text)], _ = binary.Append(nil, binary.LittleEndian, answers[i]) // floats cannot fail
	}
	_ = s.memory.Keep(ctx, vectorKind, fresh) // it is only a cache
	return nil
}

func (s Space) key(text string) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(s.Name+"\n"+text)))
}

// recall adds the stored vectors of texts, and returns the texts that have none.
func (s *Semantic) recall(
	ctx context.Context, space Space, texts []string, vectors map[string][]float32,
) (missing []string, _ error) {
	keys := make([]string, len(texts))
	for i, text := range texts {
		keys[i] = space.key(text)
	}
	stored, err := s.memory.Recall(ctx, vectorKind, keys...)
	if err != nil {
		return nil, err
	}
	for i, text := range texts {
		data := stored[keys[i]]
		vectors[text] = make([]float32, len(data)/4)
		if _, err := binary.Decode(data, binary.LittleEndian, vectors[text]); err != nil || len(vectors[text]) == 0 {
			missing = append(missing, text)
		}
	}
	return missing, nil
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
