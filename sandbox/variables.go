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
	chunkSize = 1 << 20
	blockSize = 4 << 10
	mapSize   = chunkSize / blockSize / 8
	sumSize   = 8
)

// ErrVariables says that a thread's variables are damaged, or are another interpreter's.
var ErrVariables = errors.New("the thread's variables do not fit this interpreter")

// Variables are an interpreter between two scripts. Its C stack is then empty, so
// they are the blocks of memory that differ from the start image, and the files that are open.
type Variables struct {
	// Image is that of the [Sandbox]. It also stands for the format of the rest.
	Image  string
	Header []byte
	// Chunks are by their place in memory. Each is the XXH3 of its content, and then that content under
	// Zstandard: a bit for each block, and the blocks whose bit is set, XORed with the image.
	Chunks map[int][]byte
}

// Size is how many bytes they take.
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
		e, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderCRC(false), zstd.WithWindowSize(chunkSize))
		return e
	})
	decompressor = sync.OnceValue(func() *zstd.Decoder {
		d, _ := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(2*chunkSize))
		return d
	})
	zeros [blockSize]byte
)

func (in *instance) capture(before *Variables, files []File, img *image) (*Variables, error) {
	memory := in.memory.current
	v, content := &Variables{Image: img.id(), Chunks: map[int][]byte{}}, make([]byte, 0, mapSize+chunkSize)
	for start := 0; start < len(memory); start += chunkSize {
		content = append(content[:0], zeros[:mapSize]...)
		for i, at := 0, start; at < min(start+chunkSize, len(memory)); i, at = i+1, at+blockSize {
			was, is := zeros[:], memory[at:][:blockSize]
			if at < len(img.memory) {
				was = img.memory[at:][:blockSize]
			} else if at < len(img.memory)+stackSize {
				continue
			}
			if !bytes.Equal(was, is) {
				content[i/8] |= 1 << (i % 8)
				content = content[:len(content)+subtle.XORBytes(content[len(content):][:blockSize], was, is)]
			}
		}
		switch n, sum := start/chunkSize, binary.BigEndian.AppendUint64(nil, xxh3.Hash(content)); {
		case len(content) == mapSize:
		case before != nil && bytes.HasPrefix(before.Chunks[n], sum):
			v.Chunks[n] = before.Chunks[n]
		default:
			v.Chunks[n] = compressor().EncodeAll(content, sum)
		}
	}
	var err error
	v.Header, err = json.Marshal(variablesHeader{int64(len(memory)), len(v.Chunks), in.lastMonotonic, cmp.Or(in.leftAt, in.lastWall), in.openFiles(files)})
	return v, err
}

func (in *instance) restore(turn *Turn, img *image) (err error) {
	var header variablesHeader
	v := turn.Variables
	if v.Image != img.id() || json.Unmarshal(v.Header, &header) != nil || header.Chunks != len(v.Chunks) || header.Memory < int64(len(in.memory.current)) {
		return ErrVariables
	} else if header.Memory > in.job.Limits.Memory {
		return SizeLimit("memory", in.job.Limits.Memory, "the thread's variables need more than that; raise the limit, or use another thread")
	}
	if _, ok := in.wasm.Memory().Grow(uint32((header.Memory - int64(len(in.memory.current))) / pageSize)); !ok {
		return errors.New("the system has no memory for the thread's variables")
	}
	var content []byte
	for n, chunk := range v.Chunks {
		if len(chunk) > sumSize {
			content, err = decompressor().DecodeAll(chunk[sumSize:], content[:0])
		}
		if len(chunk) <= sumSize || err != nil || xxh3.Hash(content) != binary.BigEndian.Uint64(chunk) || len(content) < mapSize {
			return ErrVariables
		}
		for i, blocks := 0, content[mapSize:]; len(blocks) >= blockSize && i < 8*mapSize; i++ {
			if at := n*chunkSize + i*blockSize; at < 0 || at >= len(in.memory.current) {
				return ErrVariables
			} else if content[i/8]&(1<<(i%8)) != 0 {
				block := in.memory.current[at:][:blockSize]
				blocks = blocks[subtle.XORBytes(block, block, blocks[:blockSize]):]
			}
		}
	}
	in.monotonicBase, in.lastMonotonic, in.leftAt = header.Monotonic, header.Monotonic, header.Wall
	defer func() {
		if in.stopped != nil { // a file that was open could not be read
			_, err = recover(), in.stopped
		}
	}()
	in.reopen(header.Open, turn.Files, uint32(len(img.memory)))
	return nil
}
