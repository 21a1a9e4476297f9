package sandbox

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"time"

	"github.com/natefinch/atomic"

	"github.com/drawbridge/drawbridge/guest"
	"github.com/drawbridge/drawbridge/sandbox/internal/region"
	"github.com/drawbridge/drawbridge/sandbox/internal/rewrite"
)

// imageVersion must change when the rewriter, the mounts, the form of [Variables] or
// the file's layout do. Changes to the guest's Python are noticed without it.
const imageVersion = 4

// Offsets in CPython's objects, counted in pointers. They are part of its stable ABI.
const (
	offsetObjectType = 1
	offsetTypeCall   = 16
)

// maxCountedImage is the most of a start image that counts toward the memory limit. All runs share the image, and one
// that uses none of the preloaded libraries should lose nothing to them.
const maxCountedImage = 32 << 20

// An image is an interpreter that has started and imported its modules.
//
// Its cache file is the header, the code and the memory, in that order.
type image struct {
	imageHeader
	code   []byte // the rewritten module
	memory []byte
}

type imageHeader struct {
	Checksum           uint32 // CRC-32 of the rest of the file
	CodeSize           uint32
	Entry, NoArguments uint32   // as in guest.Ready
	CallSlot           uint32   // the table slot of the C function that calls Entry
	Digest             [16]byte // of the code, the memory and the system
}

// checksumSize is how many bytes of the file the checksum takes, and so does not cover.
const checksumSize = 4

// imageName names the cache file for an interpreter, given its digest.
func imageName(interpreter string, s *system) string {
	return fmt.Sprintf("image-%.12x", sha256.Sum256(fmt.Appendln(nil, imageVersion, interpreter, s.digest)))
}

func (img *image) id() string { return fmt.Sprintf("%d-%x", imageVersion, img.Digest) }

// uncounted is how many of the image's bytes do not count toward the memory limit.
func (img *image) uncounted() int64 { return max(int64(len(img.memory))-maxCountedImage, 0) }

// loadImage returns nil if the file is absent or damaged.
func loadImage(path string) *image {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil
	}
	var img image
	headerSize, err := binary.Decode(data, binary.LittleEndian, &img.imageHeader)
	if err != nil {
		return nil
	}
	body := data[headerSize:]
	if crc32.ChecksumIEEE(data[checksumSize:]) != img.Checksum || int64(img.CodeSize) > int64(len(body)) {
		return nil
	}
	img.code = body[:img.CodeSize]
	img.memory = body[img.CodeSize:]
	return &img
}

func (img *image) save(path string) error {
	img.CodeSize = uint32(len(img.code))
	head, err := binary.Append(nil, binary.LittleEndian, img.imageHeader)
	if err != nil {
		return err
	}
	var sum uint32
	for _, part := range [][]byte{head[checksumSize:], img.code, img.memory} {
		sum = crc32.Update(sum, crc32.IEEETable, part)
	}
	binary.LittleEndian.PutUint32(head, sum)
	file := io.MultiReader(bytes.NewReader(head), bytes.NewReader(img.code), bytes.NewReader(img.memory))
	return atomic.WriteFile(path, file)
}

// bootLimits bound the interpreter on its way to the start image.
var bootLimits = Limits{
	CPU:    5 * time.Minute,
	Wall:   10 * time.Minute,
	Memory: 1 << 30,
	Output: 1 << 16,
	Files:  1 << 20,
	Result: 1,
}

// bootTime is what the clock says meanwhile. A zip file can hold it, as it cannot hold 1970.
var bootTime = time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)

// errImageTaken stops a boot that has succeeded.
var errImageTaken = errors.New("the start image was taken")

// A bootWorld is what the interpreter sees while it boots. Its clock stands still, so that every host builds the same
// image. The first reading after the guest is ready stops the guest.
type bootWorld struct {
	ready *guest.Ready
}

func (w *bootWorld) Now() (wall, monotonic int64, err error) {
	if w.ready != nil {
		return 0, 0, errImageTaken
	}
	return bootTime.UnixNano(), 0, nil
}

func (*bootWorld) Sleep(context.Context, *Meter, time.Duration) error { return nil }

func (*bootWorld) Call(context.Context, Progress, []guest.Call) ([]guest.Answer, error) {
	return nil, errors.ErrUnsupported
}

// buildImage starts the interpreter and keeps its memory.
func (s *Sandbox) buildImage(ctx context.Context, module *rewrite.Module) (*image, error) {
	definition := s.module.ExportedMemories()["memory"]
	if definition == nil || s.module.ExportedFunctions()["_start"] == nil {
		return nil, errors.New("it is not a WASI command")
	}
	empty := region.NewImage(make([]byte, int64(definition.Min())*pageSize))
	defer empty.Close()
	blank, err := s.newMachine(empty)
	if err != nil {
		return nil, err
	}
	in, err := s.instantiate(blank, true)
	if err != nil {
		return nil, err
	}
	defer in.close()

	mem := in.wasm.Memory()
	for _, segment := range module.Data {
		if !mem.Write(segment.Offset, segment.Data) {
			return nil, errors.New("a data segment lies outside its memory")
		}
	}

	ready, err := in.boot(ctx)
	if err != nil {
		return nil, err
	}

	img := &image{code: module.Code, memory: bytes.Clone(in.memory.current[:mem.Size()])}
	img.Entry = ready.Entry
	img.NoArguments = ready.NoArguments
	_, pointerSize := in.pointer()
	functionType, _ := mem.ReadUint32Le(img.Entry + offsetObjectType*pointerSize)
	img.CallSlot, _ = mem.ReadUint32Le(functionType + offsetTypeCall*pointerSize)
	sum := sha256.Sum256(fmt.Append(nil, sha256.Sum256(img.code), sha256.Sum256(img.memory), s.system.digest))
	copy(img.Digest[:], sum[:])
	return img, nil
}

// boot runs the interpreter from its start until the guest says that it is ready.
func (in *instance) boot(ctx context.Context) (*guest.Ready, error) {
	world := &bootWorld{}
	in.onMessage = func(m *guest.Message) { world.ready = m.Ready }
	in.bind(ctx, Job{Limits: bootLimits, World: world})
	err := in.call(in.wasm.ExportedFunction("_start"))
	if !errors.Is(err, errImageTaken) {
		return nil, fmt.Errorf("it did not start: %w\n%s", err, in.stderr)
	}
	return world.ready, nil
}
