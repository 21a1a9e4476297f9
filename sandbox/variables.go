package sandbox

import (
	"bytes"
	"cmp"
	"crypto/subtle"
	"encoding/binary"
	"encoding/json"
	"errors"
	"sync"

	"github.com/klauspost/compress/zstd"
	"github.com/zeebo/xxh3"
)

// Memory is stored in chunks, so that a script which changes little stores little.
const (
	chunkSize      = 1 << 20
	blockSize      = 4 << 10
	blocksPerChunk = chunkSize / blockSize
	bitmapSize     = blocksPerChunk / 8
	hashSize       = 8
)

// ErrVariables says that a thread's variables are damaged, or are another interpreter's.
var ErrVariables = errors.New("the thread's variables do not fit this interpreter")

// Variables are an interpreter between two scripts. Its C stack is then empty, so
// they are the blocks of memory that differ from the start image, and the files that are open.
type Variables struct {
	// Image is that of the [Sandbox]. It also stands for the format of the rest.
	Image  string
	Header []byte
	// Chunks are numbered by their place in memory, and one that does not differ from the image is left out. Each is
	// the XXH3 of its delta, and then that delta under Zstandard. A delta is a bitmap with a bit for each block, and
	// then the blocks whose bit is set, XORed with the image.
	Chunks map[int][]byte
}

// Size is how many bytes the variables take.
func (v *Variables) Size() (size int64) {
	if v == nil {
		return 0
	}
	for _, chunk := range v.Chunks {
		size += int64(len(chunk))
	}
	return size + int64(len(v.Header))
}

type variablesHeader struct {
	Memory    int64      `json:"memory"`
	Chunks    int        `json:"chunks"`
	Monotonic int64      `json:"monotonic"`
	Wall      int64      `json:"wall"`
	Open      []openFile `json:"open"`
}

var (
	// Neither can fail with these options.
	compressor = sync.OnceValue(func() *zstd.Encoder {
		e, _ := zstd.NewWriter(nil,
			zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderCRC(false), zstd.WithWindowSize(chunkSize))
		return e
	})
	decompressor = sync.OnceValue(func() *zstd.Decoder {
		d, _ := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(2*chunkSize))
		return d
	})
	zeros [blockSize]byte
)

// capture returns the variables that a script has left. Chunks that are the same as before are not compressed again.
func (in *instance) capture(before *Variables, files []File, img *image) (*Variables, error) {
	memory := in.memory.current
	chunks := map[int][]byte{}
	buffer := make([]byte, 0, bitmapSize+chunkSize)
	for n := 0; n*chunkSize < len(memory); n++ {
		delta := chunkDelta(buffer, memory, n, img)
		if len(delta) == bitmapSize {
			continue // no block differs
		}
		hash := binary.BigEndian.AppendUint64(nil, xxh3.Hash(delta))
		if before != nil && bytes.HasPrefix(before.Chunks[n], hash) {
			chunks[n] = before.Chunks[n]
		} else {
			chunks[n] = compressor().EncodeAll(delta, hash)
		}
	}

	header, err := json.Marshal(variablesHeader{
		Memory:    int64(len(memory)),
		Chunks:    len(chunks),
		Monotonic: in.lastMonotonic,
		Wall:      cmp.Or(in.leftAt, in.lastWall),
		Open:      in.openFiles(files),
	})
	if err != nil {
		return nil, err
	}
	return &Variables{Image: img.id(), Header: header, Chunks: chunks}, nil
}

// chunkDelta returns the delta of chunk n of memory. It is written into buffer, which must have room for a whole one.
func chunkDelta(buffer, memory []byte, n int, img *image) []byte {
	delta := append(buffer[:0], zeros[:bitmapSize]...)
	for i := range blocksPerChunk {
		at := n*chunkSize + i*blockSize
		if at >= len(memory) {
			break
		}
		original := zeros[:]
		if at < len(img.memory) {
			original = img.memory[at:][:blockSize]
		} else if at < len(img.memory)+stackSize {
			continue // the C stack is empty
		}

		block := memory[at:][:blockSize]
		if !bytes.Equal(original, block) {
			delta[i/8] |= 1 << (i % 8)
			end := len(delta)
			delta = delta[:end+blockSize]
			subtle.XORBytes(delta[end:], original, block)
		}
	}
	return delta
}

// restore gives an instance that is at the start image a turn's variables, its clock and its open files.
func (in *instance) restore(turn *Turn, img *image) (err error) {
	v := turn.Variables
	if v.Image != img.id() {
		return ErrVariables
	}
	var header variablesHeader
	if err := json.Unmarshal(v.Header, &header); err != nil {
		return ErrVariables
	}
	growth := header.Memory - int64(len(in.memory.current))
	if header.Chunks != len(v.Chunks) || growth < 0 {
		return ErrVariables
	}
	if header.Memory-in.uncounted > in.job.Limits.Memory {
		return SizeLimit("memory", in.job.Limits.Memory,
			"the thread's variables need more than that; raise the limit, or use another thread")
	}
	if _, ok := in.wasm.Memory().Grow(uint32(growth / pageSize)); !ok {
		return errors.New("the system has no memory for the thread's variables")
	}

	var delta []byte
	for n, chunk := range v.Chunks {
		if delta, err = unpackDelta(delta[:0], chunk); err != nil {
			return err
		}
		if err := applyDelta(in.memory.current, n, delta); err != nil {
			return err
		}
	}

	in.monotonicBase = header.Monotonic
	in.lastMonotonic = header.Monotonic
	in.leftAt = header.Wall

	// Reopening a file reads it, and that may fail.
	defer in.recoverStop(&err)
	stackBottom := uint32(len(img.memory))
	in.reopen(header.Open, turn.Files, stackBottom)
	return nil
}

// unpackDelta decompresses a stored chunk into buffer, and checks it against its hash.
func unpackDelta(buffer, chunk []byte) ([]byte, error) {
	if len(chunk) <= hashSize {
		return nil, ErrVariables
	}
	delta, err := decompressor().DecodeAll(chunk[hashSize:], buffer)
	if err != nil {
		return nil, ErrVariables
	}
	if xxh3.Hash(delta) != binary.BigEndian.Uint64(chunk) || len(delta) < bitmapSize {
		return nil, ErrVariables
	}
	return delta, nil
}

// applyDelta changes chunk n of memory, which must be as at the start image.
func applyDelta(memory []byte, n int, delta []byte) error {
	bitmap, blocks := delta[:bitmapSize], delta[bitmapSize:]
	for i := 0; i < blocksPerChunk && len(blocks) >= blockSize; i++ {
		at := n*chunkSize + i*blockSize
		if at < 0 || at >= len(memory) {
			return ErrVariables
		}
		if bitmap[i/8]&(1<<(i%8)) != 0 {
			block := memory[at:][:blockSize]
			subtle.XORBytes(block, block, blocks[:blockSize])
			blocks = blocks[blockSize:]
		}
	}
	return nil
}
