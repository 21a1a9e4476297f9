package bert

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
)

const (
	floatSize = 4
	// A safetensors file has the length of its header, the header as JSON, and then the tensors.
	lengthSize = 8
	maxHeader  = 1 << 20
)

// weights reads tensors from a safetensors file. After its first error it returns empty ones, and err has the cause.
type weights struct {
	file    *os.File
	digest  string
	tensors map[string]tensor
	data    *io.SectionReader
	// unclaimed is how many bytes of data no tensor has had yet, so that tensors which overlap cannot fill the memory.
	unclaimed int64
	err       error
}

type tensor struct {
	Type    string   `json:"dtype"`
	Shape   []int    `json:"shape"`
	Offsets [2]int64 `json:"data_offsets"`
}

func openWeights(path string) (*weights, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	w := &weights{file: file}
	if err := w.readHeader(); err != nil {
		file.Close()
		return nil, err
	}
	return w, nil
}

func (w *weights) readHeader() error {
	hash := sha256.New()
	size, err := io.Copy(hash, w.file)
	if err != nil {
		return err
	}
	w.digest = hex.EncodeToString(hash.Sum(nil))

	var length uint64
	err = binary.Read(io.NewSectionReader(w.file, 0, lengthSize), binary.LittleEndian, &length)
	if err != nil || length > maxHeader {
		return errors.New("it is not a safetensors file; a clone that was made without Git LFS has only a pointer there")
	}
	if err := json.NewDecoder(io.NewSectionReader(w.file, lengthSize, int64(length))).Decode(&w.tensors); err != nil {
		return fmt.Errorf("its header cannot be read: %w", err)
	}
	start := lengthSize + int64(length)
	w.unclaimed = size - start
	w.data = io.NewSectionReader(w.file, start, w.unclaimed)
	return nil
}

// locate returns the bytes of a tensor that must have a shape, or nil.
func (w *weights) locate(name string, shape ...int) *io.SectionReader {
	if w.err != nil {
		return nil
	}
	size := int64(floatSize)
	for _, n := range shape {
		size *= int64(n)
	}
	t, isThere := w.tensors[name]
	start := t.Offsets[0]
	switch {
	case !isThere:
		w.err = fmt.Errorf("it lacks %s", name)
	case t.Type != "F32" || !slices.Equal(t.Shape, shape):
		w.err = fmt.Errorf("%s is not F32 of the shape %v", name, shape)
	case size > w.unclaimed || start < 0 || start > w.data.Size()-size:
		w.err = errors.New("it is cut short")
	default:
		w.unclaimed -= size
		return io.NewSectionReader(w.data, start, size)
	}
	return nil
}

func (w *weights) floats(name string, shape ...int) []float32 {
	data := w.locate(name, shape...)
	if data == nil {
		return nil
	}
	values := make([]float32, data.Size()/floatSize)
	w.err = readFloats(data, 0, values)
	return values
}

func (w *weights) matrix(name string, rows, columns int) matrix {
	return matrix{rows: rows, columns: columns, stride: columns, values: w.floats(name, rows, columns)}
}

// A storedMatrix is read from its file, a row at a time.
type storedMatrix struct{ data *io.SectionReader }

func (w *weights) stored(name string, rows, columns int) storedMatrix {
	return storedMatrix{w.locate(name, rows, columns)}
}

func (m storedMatrix) readRow(i int, row []float32) error {
	return readFloats(m.data, int64(i)*int64(len(row))*floatSize, row)
}

func readFloats(data io.ReaderAt, offset int64, values []float32) error {
	const chunkSize = 8 << 10
	buffer := make([]byte, min(len(values), chunkSize)*floatSize)
	for chunk := range slices.Chunk(values, chunkSize) {
		n, err := data.ReadAt(buffer[:len(chunk)*floatSize], offset)
		if err != nil {
			return err
		}
		offset += int64(n)
		for i := range chunk {
			chunk[i] = math.Float32frombits(binary.LittleEndian.Uint32(buffer[i*floatSize:]))
		}
	}
	return nil
}
