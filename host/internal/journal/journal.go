// Package journal records all that a script has seen, so that it can be run again to the same place.
//
// A script's course depends only on its code, its random seed, and the clock readings and answers in its steps. The
// stored form has a version and a checksum, so a damaged journal is refused and never replayed. The functions may be
// called concurrently. A [Clock] belongs to one script, and is not safe for concurrent use.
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
	// CPU and Wall are the times that the run had used up to this step.
	CPU  time.Duration `msgpack:"cpu"`
	Wall time.Duration `msgpack:"wall"`
}

// An Entry is one call. It holds either the outcome of a direct call, or the action and row of a gated one.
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

// A Position is a place in a plan. Row is the row that the script is on its way to, and Reads counts the batches of
// direct calls that it has made on that way.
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
	// Reads are the answers that the look-ahead got, except those that the plan's writes may change.
	Reads []Entry `msgpack:"reads,omitempty"`
}

// format is the version of the stored form, which is this number as one byte, then MessagePack, then the big-endian
// CRC-32 of both. Format 1 differs from 2 only in having no Reads, and no entry for a skipped call.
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
	if len(data) == 0 {
		return nil, nil
	}
	checksumAt := len(data) - crc32.Size
	if checksumAt < 1 {
		return nil, ErrDamaged
	}
	content := data[:checksumAt]
	if crc32.ChecksumIEEE(content) != binary.BigEndian.Uint32(data[checksumAt:]) {
		return nil, ErrDamaged
	}
	if version := content[0]; version < 1 || version > format {
		return nil, fmt.Errorf("the run's journal has format %d, which needs a newer Drawbridge", version)
	}
	err = msgpack.Unmarshal(content[1:], &value)
	return value, err
}
