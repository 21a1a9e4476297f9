// Package bert runs a sentence model of the BERT family, from a folder in the layout of sentence-transformers.
//
// A folder is checked as it is opened, so a model that cannot be run exactly is refused. A [Model] never changes, and
// is safe for concurrent use.
package bert

import (
	"context"
	"fmt"
	"path/filepath"
)

// WeightsFile is the largest of a model's files.
const WeightsFile = "model.safetensors"

var (
	// SettingsFiles are the small files that [CheckSettings] reads.
	SettingsFiles = []string{configFile, modulesFile, poolingFile, sentenceFile}
	// Files are all that [Open] reads.
	Files = append([]string{tokenizerFile, WeightsFile}, SettingsFiles...)
)

// A Model turns a text into a vector.
type Model struct {
	// Digest is the SHA-256 of the weights, in hex.
	Digest string

	settings  settings
	tokenizer *tokenizer
	// words has a vector for each token. It is half of a small model and a text needs few rows, so it stays on disk.
	words     storedMatrix
	positions matrix
	segments  matrix
	inputNorm layerNorm
	layers    []layer
}

// Open reads a model. The weights' file stays open until the model is garbage.
func Open(folder string) (*Model, error) {
	settings, err := readSettings(folder)
	if err != nil {
		return nil, err
	}
	tokenizer, err := readTokenizer(folder, settings.Vocabulary)
	if err != nil {
		return nil, err
	}
	w, err := openWeights(filepath.Join(folder, WeightsFile))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", WeightsFile, err)
	}

	m := &Model{
		Digest:    w.digest,
		settings:  settings,
		tokenizer: tokenizer,
		words:     w.stored("embeddings.word_embeddings.weight", settings.Vocabulary, settings.Width),
		positions: w.matrix("embeddings.position_embeddings.weight", settings.Positions, settings.Width),
		segments:  w.matrix("embeddings.token_type_embeddings.weight", settings.Segments, settings.Width),
		inputNorm: readLayerNorm(w, "embeddings.LayerNorm", settings),
	}
	for i := 0; i < settings.Layers && w.err == nil; i++ {
		m.layers = append(m.layers, readLayer(w, fmt.Sprintf("encoder.layer.%d.", i), settings))
	}
	if w.err != nil {
		w.file.Close()
		return nil, fmt.Errorf("%s: %w", WeightsFile, w.err)
	}
	return m, nil
}

// Space names the vectors that can be compared with this model's.
func (m *Model) Space() string {
	return fmt.Sprintf("%s first=%t tokens=%d", m.Digest, m.settings.poolsFirst, m.settings.maxTokens)
}

// Embed returns a text's vector, which is not scaled to any length. A text that is too long for the model is cut.
func (m *Model) Embed(ctx context.Context, text string) ([]float32, error) {
	states, err := m.input(m.tokenizer.encode(text, m.settings.maxTokens))
	if err != nil {
		return nil, err
	}
	scratch := newScratch(states.rows, m.settings)
	for _, l := range m.layers {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		l.apply(states, scratch)
	}

	pooled := states.rows
	if m.settings.poolsFirst {
		pooled = 1
	}
	vector := make([]float32, states.columns)
	for i := range pooled {
		add(vector, states.row(i))
	}
	return vector, nil
}

// input returns the first layer's input, with a row for each token.
func (m *Model) input(tokens []int) (matrix, error) {
	states := newMatrix(len(tokens), m.settings.Width)
	for i, token := range tokens {
		state := states.row(i)
		if err := m.words.readRow(token, state); err != nil {
			return matrix{}, fmt.Errorf("%s: %w", WeightsFile, err)
		}
		add(state, m.positions.row(i))
		add(state, m.segments.row(0))
	}
	m.inputNorm.apply(states)
	return states, nil
}
