// Package zones gives the guest time zone files, made from Go's zone database.
package zones

import (
	"bytes"
	"encoding/binary"
	"slices"
	"time"
	_ "time/tzdata" // for systems with no database of their own
)

// Transitions are listed up to horizon. Later times keep the last offset.
var (
	dawn    = time.Date(1800, 1, 1, 0, 0, 0, 0, time.UTC)
	horizon = time.Date(2200, 1, 1, 0, 0, 0, 0, time.UTC)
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
	var (
		times   []int64
		indexes []uint8
		types   []localType
		names   []byte
	)
	previous := -1
	for t := dawn.In(location); t.Before(horizon); {
		abbreviation, offset := t.Zone()
		label := append([]byte(abbreviation), 0)
		if !bytes.Contains(names, label) {
			names = append(names, label...)
		}
		kind := localType{int32(offset), t.IsDST(), uint8(bytes.Index(names, label))}
		if !slices.Contains(types, kind) {
			types = append(types, kind)
		}
		index := slices.Index(types, kind)
		if previous >= 0 && index != previous {
			times, indexes = append(times, t.Unix()), append(indexes, uint8(index))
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

	header := func(times, types, names int) []any {
		return []any{[]byte("TZif2"), [15]byte{}, []uint32{0, 0, 0, uint32(times), uint32(types), uint32(names)}}
	}
	var file []byte
	for _, part := range slices.Concat(
		header(0, 1, 1), []any{localType{}, uint8(0)}, // the 32-bit block, which readers skip
		header(len(times), len(types), len(names)), []any{times, indexes, types, names, []byte("\n\n")},
	) {
		if file, err = binary.Append(file, binary.BigEndian, part); err != nil {
			return nil, false
		}
	}
	return file, true
}
