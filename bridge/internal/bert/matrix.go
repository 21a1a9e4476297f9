package bert

import (
	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/gonum"
)

// A matrix is stored by rows, each of which starts stride values after the one before.
type matrix struct {
	rows, columns, stride int
	values                []float32
}

func newMatrix(rows, columns int) matrix {
	return matrix{rows: rows, columns: columns, stride: columns, values: make([]float32, rows*columns)}
}

func (m matrix) row(i int) []float32 { return m.values[i*m.stride:][:m.columns] }

// band returns some neighbouring columns, which share the matrix's values.
func (m matrix) band(first, count int) matrix {
	return matrix{rows: m.rows, columns: count, stride: m.stride, values: m.values[first:]}
}

// addProduct adds scale × a × b to m. With blas.Trans, b is transposed first.
func (m matrix) addProduct(scale float32, a, b matrix, transposeB blas.Transpose) {
	gonum.Implementation{}.Sgemm(blas.NoTrans, transposeB, m.rows, m.columns, a.columns,
		scale, a.values, a.stride, b.values, b.stride, 1, m.values, m.stride)
}

func add(sum, values []float32) {
	for i, value := range values {
		sum[i] += value
	}
}
