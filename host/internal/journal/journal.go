// Package journal records all that a script has seen, so that it can be run
// again to the same place.
package journal

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"time"

	"github.com/vmihailenco/msgpack/v5"
)

// A Step is one batch of calls, and the clock readings that came before it.
type Step struct {
	Ticks   []Tick  `msgpack:"ticks,omitempty"`
	Entries []Entry `msgpack:"entries"`
	// CPU and Wall are what the run had used by then.
	CPU  time.Duration `msgpack:"cpu"`
	Wall time.Duration `msgpack:"wall"`
}

// An Entry is one call. It holds either its outcome, or the row that does.
type Entry struct {
	Tool   string `msgpack:"tool"`
	Digest []byte `msgpack:"digest"`

	// Kind, Data, Binary and HasMore are as in a guest.Answer.
	Kind    string `msgpack:"kind,omitempty"`
	Data    []byte `msgpack:"data,omitempty"`
	Binary  []int  `msgpack:"binary,omitempty"`
	HasMore bool   `msgpack:"more,omitempty"`

	ActionID string `msgpack:"action,omitempty"`
	Row      int    `msgpack:"row,omitempty"`
}

// Digest identifies a call, and whether it asks for the full result.
func Digest(tool string, arguments []byte, full bool) []byte {
	hash := sha256.New()
	if full {
		fmt.Fprint(hash, "full ")
	}
	fmt.Fprintf(hash, "%d %s", len(tool), tool)
	hash.Write(arguments)
	return hash.Sum(nil)[:16]
}

// A Position is a place in a plan: so many batches of direct calls on the way to a row.
type Position struct {
	Row   int `msgpack:"row"`
	Reads int `msgpack:"reads"`
}

// A Forecast holds what a look-ahead saw on its way to each row.
type Forecast []Batch

// A Batch is what a look-ahead saw at one position.
type Batch struct {
	At Position `msgpack:"at"`
	// Ticks are the clock readings that came before it.
	Ticks []Tick `msgpack:"ticks"`
	// Reads are the answers that it had, but for those that the plan's writes may change.
	Reads []Entry `msgpack:"reads,omitempty"`
}

// Each format is its number as one byte, then MessagePack, then the big-endian CRC-32 of both.
// Format 1 differs from 2 only in having no Reads, and no entry for a skipped call.
const format = 2

// ErrDamaged is stored data that fails its checksum.
var ErrDamaged = errors.New("the run's stored journal is damaged")

// Encode returns the stored form, or nil if there is nothing to store.
func Encode[T []Step | Forecast](value T) ([]byte, error) {
	if len(value) == 0 {
		return nil, nil
	}
	out := bytes.NewBuffer([]byte{format})
	enc := msgpack.NewEncoder(out)
	enc.UseCompactInts(true)
	if err := enc.Encode(value); err != nil {
		return nil, err
	}
	return binary.BigEndian.AppendUint32(out.Bytes(), crc32.ChecksumIEEE(out.Bytes())), nil
}

// Decode reads what [Encode] returned.
func Decode[T []Step | Forecast](data []byte) (value T, err error) {
	end := len(data) - crc32.Size
	switch {
	case len(data) == 0:
		return nil, nil
	case end < 1 || crc32.ChecksumIEEE(data[:end]) != binary.BigEndian.Uint32(data[end:]):
		return nil, ErrDamaged
	case data[0] < 1 || data[0] > format:
		return nil, fmt.Errorf("the run's journal has format %d, which needs a newer Drawbridge", data[0])
	}
	err = msgpack.Unmarshal(data[1:end], &value)
	return value, err
}
