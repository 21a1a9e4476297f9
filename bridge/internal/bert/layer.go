package bert

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/blas"
)

// A layer is one block of the encoder: self-attention, and then a feed-forward network. Each adds to its own input,
// and the sum is normalised.
type layer struct {
	heads                    int
	query, key, value, merge linear
	attentionNorm            layerNorm
	expand, contract         linear
	outputNorm               layerNorm
}

func readLayer(w *weights, prefix string, s settings) layer {
	return layer{
		heads:         s.Heads,
		query:         readLinear(w, prefix+"attention.self.query", s.Width, s.Width),
		key:           readLinear(w, prefix+"attention.self.key", s.Width, s.Width),
		value:         readLinear(w, prefix+"attention.self.value", s.Width, s.Width),
		merge:         readLinear(w, prefix+"attention.output.dense", s.Width, s.Width),
		attentionNorm: readLayerNorm(w, prefix+"attention.output.LayerNorm", s),
		expand:        readLinear(w, prefix+"intermediate.dense", s.Width, s.InnerWidth),
		contract:      readLinear(w, prefix+"output.dense", s.InnerWidth, s.Width),
		outputNorm:    readLayerNorm(w, prefix+"output.LayerNorm", s),
	}
}

// scratch is the room that the layers work in, for one text. Each matrix has a row for each token.
type scratch struct {
	queries, keys, values, attention, attended, inner matrix
}

func newScratch(tokens int, s settings) scratch {
	return scratch{
		queries:   newMatrix(tokens, s.Width),
		keys:      newMatrix(tokens, s.Width),
		values:    newMatrix(tokens, s.Width),
		attention: newMatrix(tokens, tokens),
		attended:  newMatrix(tokens, s.Width),
		inner:     newMatrix(tokens, s.InnerWidth),
	}
}

// apply changes the tokens' states in place.
func (l layer) apply(states matrix, s scratch) {
	l.attend(states, s)
	l.merge.addTo(states, s.attended)
	l.attentionNorm.apply(states)

	l.expand.set(s.inner, states)
	gelu(s.inner.values)
	l.contract.addTo(states, s.inner)
	l.outputNorm.apply(states)
}

// attend fills s.attended. Each head works on its own band of columns.
func (l layer) attend(states matrix, s scratch) {
	l.query.set(s.queries, states)
	l.key.set(s.keys, states)
	l.value.set(s.values, states)
	clear(s.attended.values)

	width := states.columns / l.heads
	scale := float32(1 / math.Sqrt(float64(width)))
	for first := 0; first < states.columns; first += width {
		clear(s.attention.values)
		s.attention.addProduct(scale, s.queries.band(first, width), s.keys.band(first, width), blas.Trans)
		for i := range s.attention.rows {
			softmax(s.attention.row(i))
		}
		s.attended.band(first, width).addProduct(1, s.attention, s.values.band(first, width), blas.NoTrans)
	}
}

// A linear is an affine map. Its weight has a row for each output.
type linear struct {
	weight matrix
	bias   []float32
}

func readLinear(w *weights, name string, inputs, outputs int) linear {
	return linear{weight: w.matrix(name+".weight", outputs, inputs), bias: w.floats(name+".bias", outputs)}
}

func (l linear) set(output, input matrix) {
	clear(output.values)
	l.addTo(output, input)
}

func (l linear) addTo(output, input matrix) {
	output.addProduct(1, input, l.weight, blas.Trans)
	for i := range output.rows {
		add(output.row(i), l.bias)
	}
}

// A layerNorm gives each row a mean of 0 and a variance of 1, and then scales and shifts each column.
type layerNorm struct {
	scale, shift []float32
	epsilon      float64
}

func readLayerNorm(w *weights, name string, s settings) layerNorm {
	return layerNorm{
		scale:   w.floats(name+".weight", s.Width),
		shift:   w.floats(name+".bias", s.Width),
		epsilon: s.Epsilon,
	}
}

func (n layerNorm) apply(m matrix) {
	for i := range m.rows {
		row := m.row(i)
		var sum, squares float64
		for _, x := range row {
			sum += float64(x)
			squares += float64(x) * float64(x)
		}
		mean := sum / float64(len(row))
		variance := max(squares/float64(len(row))-mean*mean, 0)
		factor := 1 / math.Sqrt(variance+n.epsilon)
		for j, x := range row {
			row[j] = float32((float64(x)-mean)*factor)*n.scale[j] + n.shift[j]
		}
	}
}

func softmax(row []float32) {
	highest := slices.Max(row)
	var sum float32
	for i, x := range row {
		row[i] = float32(math.Exp(float64(x - highest)))
		sum += row[i]
	}
	for i := range row {
		row[i] /= sum
	}
}

func gelu(values []float32) {
	for i, x := range values {
		values[i] = x * float32(1+math.Erf(float64(x)/math.Sqrt2)) / 2
	}
}
