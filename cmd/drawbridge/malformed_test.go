package main

import (
	"bytes"
	"encoding/binary"
	"flag"
	"os"
	"path/filepath"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/drawbridge/drawbridge/cmd/drawbridge/internal/rowfile"
)

var malformed = flag.String("malformed", "", "a folder of more Arrow files, all of which must be refused")

func readRowsOf(t *testing.T, data []byte) error {
	_, err := rowfile.Read(t.Context(), []string{"drawbridge", readRows}, bytes.NewReader(data), rowfile.Limits{Rows: 5000, Bytes: 128 << 20})
	return err
}

// Overwriting a length with a huge one is what makes arrow-go die beyond recovery.
func TestCorruptArrowCannotHurtTheHost(t *testing.T) {
	schema := arrow.NewSchema([]arrow.Field{{Name: "tool_name", Type: arrow.BinaryTypes.String}, {Name: "arguments_json", Type: arrow.BinaryTypes.String}}, nil)
	batch, _, err := array.RecordFromJSON(memory.DefaultAllocator, schema, bytes.NewBufferString(`[{"tool_name": "mcp:m:send", "arguments_json": "{}"}]`))
	if err != nil {
		t.Fatal(err)
	}
	var stream bytes.Buffer
	writer := ipc.NewWriter(&stream, ipc.WithSchema(schema), ipc.WithZstd())
	if writer.Write(batch) != nil || writer.Close() != nil || readRowsOf(t, stream.Bytes()) != nil {
		t.Fatal("the valid stream is not read")
	}
	fatal := 0
	for at := 0; at < stream.Len(); at += 4 {
		corrupt := bytes.Clone(stream.Bytes())
		binary.LittleEndian.PutUint32(corrupt[at:], 0x7fffffff)
		if err := readRowsOf(t, corrupt); err != nil && bytes.Contains([]byte(err.Error()), []byte("more memory or time")) {
			fatal++
		}
	}
	if fatal == 0 {
		t.Error("no corruption killed the child, so its isolation went untested")
	}
	for _, data := range [][]byte{stream.Bytes()[:stream.Len()-8], bytes.Repeat(stream.Bytes(), 2), nil, []byte("tool_name,arguments_json\n")} {
		if readRowsOf(t, data) == nil {
			t.Errorf("%q was read", data)
		}
	}

	if *malformed == "" {
		return
	}
	files, err := os.ReadDir(*malformed)
	if err != nil {
		t.Fatal(err)
	}
	for _, file := range files {
		t.Run(file.Name(), func(t *testing.T) {
			path, _ := filepath.Abs(filepath.Join(*malformed, file.Name()))
			t.Logf("%s", newSite(t, "").run(2, "actions", "submit", path, "--json"))
		})
	}
}
