// Package zones gives the guest time zone files, made from Go's zone database. It never gives the host's own zone.
// It keeps no state, so calls may run concurrently.
package zones

import (
	"bytes"
	_ "embed"
	"encoding/binary"
	"slices"
	"time"
	_ "time/tzdata" // for systems with no database of their own
)

// Names has the name of each zone on a line, since Go cannot list them.
//
//go:embed names.txt
var Names []byte

// Transitions are listed from earliest up to horizon. Later times keep the last offset.
var (
	earliest = time.Date(1800, 1, 1, 0, 0, 0, 0, time.UTC)
	horizon  = time.Date(2200, 1, 1, 0, 0, 0, 0, time.UTC)
)

// localType is the "ttinfo" record of RFC 8536.
type localType struct {
	Offset int32
	IsDST  bool
	Name   uint8
}

// File returns the zone with an IANA name as a TZif version 2 file.
func File(name string) ([]byte, bool) {
	if name == "" || name == "Local" || name == "localtime" {
		return nil, false // these would tell where the host is
	}
	location, err := time.LoadLocation(name)
	if err != nil {
		return nil, false
	}
	file, err := tableOf(location).encode()
	return file, err == nil
}

// A table is the data block of a TZif file.
type table struct {
	times   []int64 // of the transitions
	indexes []uint8 // for each transition, the type that it leads to
	types   []localType
	names   []byte // the types' abbreviations, each ended by a zero
}

// tableOf lists a location's transitions.
func tableOf(location *time.Location) *table {
	z := &table{}
	previous := -1
	for t := earliest.In(location); t.Before(horizon); {
		index := z.typeAt(t)
		if previous >= 0 && index != previous {
			z.times = append(z.times, t.Unix())
			z.indexes = append(z.indexes, uint8(index))
		}
		previous = index

		_, end := t.ZoneBounds()
		if end.IsZero() {
			break
		}
		if !end.After(t) {
			end = t.Add(24 * time.Hour) // Go ends a leap year's last period a day early
		}
		t = end
	}
	return z
}

// typeAt returns the index of the type that is in force at t, and first adds that type if it is new.
func (z *table) typeAt(t time.Time) int {
	abbreviation, offset := t.Zone()
	name := append([]byte(abbreviation), 0)
	if !bytes.Contains(z.names, name) {
		z.names = append(z.names, name...)
	}
	kind := localType{Offset: int32(offset), IsDST: t.IsDST(), Name: uint8(bytes.Index(z.names, name))}
	if !slices.Contains(z.types, kind) {
		z.types = append(z.types, kind)
	}
	return slices.Index(z.types, kind)
}

func (z *table) encode() (file []byte, err error) {
	header := func(times, types, names int) []any {
		return []any{[]byte("TZif2"), [15]byte{}, []uint32{0, 0, 0, uint32(times), uint32(types), uint32(names)}}
	}
	parts := slices.Concat(
		// Readers skip the 32-bit block, so it is as small as it can be.
		header(0, 1, 1),
		[]any{localType{}, uint8(0)},
		header(len(z.times), len(z.types), len(z.names)),
		[]any{z.times, z.indexes, z.types, z.names},
		// The footer gives no rule for later times.
		[]any{[]byte("\n\n")},
	)
	for _, part := range parts {
		if file, err = binary.Append(file, binary.BigEndian, part); err != nil {
			return nil, err
		}
	}
	return file, nil
}
