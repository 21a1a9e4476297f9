package actions

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

const (
	// formatVersion is that of the Arrow file. Version 4 is an IPC file with what Row.columns and File.metadata list.
	// Version 3 lacks the last two columns. Version 2 lacks the last three, has one record batch, and its references have
	// no steps.
	formatVersion  = "4"
	metadataPrefix = "drawbridge."
	// recordBatchSize is about how many bytes of rows are encoded at once, so that a large file is never copied whole.
	recordBatchSize = 1 << 20
)

// A field ties a name to a variable. A *string or *json.RawMessage is stored as
// its text, an *int as a number, and anything else as JSON, or null if empty.
type field struct {
	name  string
	value any
}

// columns lists the columns of the Arrow file, in order. A new one goes last, so that older files can be read.
func (r *Row) columns() []field {
	return []field{
		{"tool_name", &r.Tool},
		{"arguments_json", &r.Arguments},
		{"reason", &r.Reason},
		{"line", &r.Line},
		{"batch", &r.Batch},
		{"references_json", &r.References},
		{"class", &r.Class},
		{"tool_digest", &r.ToolDigest},
		{"effect_key", &r.EffectKey},
		{"effect_key_place", &r.KeyPlace},
		{"edit_json", &r.Edit},
		{"change_json", &r.Change},
		{"allowed_by", &r.AllowedBy},
		{"needs_json", &r.Needs},
		{"diff", &r.Diff},
		{"requires_json", &r.Requires},
		{"request", &r.Request},
		{"account", &r.Account},
	}
}

// metadata lists what the Arrow schema holds besides the format's version.
func (f *File) metadata() []field {
	return []field{
		{"action_id", &f.ID},
		{"revision", &f.Revision},
		{"run_id", &f.RunID},
		{"caller", &f.Caller.Name},
		{"tenant", &f.Caller.Tenant},
		{"target", &f.Target},
		{"plan", &f.Plan},
		{"replaces", &f.Replaces},
	}
}

func (f field) text() (text string, null bool, err error) {
	switch v := f.value.(type) {
	case *string:
		return *v, false, nil
	case *json.RawMessage:
		return string(*v), false, nil
	}
	data, err := marshal(f.value)
	return string(data), string(data) == "null", err
}

func (f field) set(text string) error {
	switch v := f.value.(type) {
	case *string:
		*v = text
	case *json.RawMessage:
		*v = json.RawMessage(text)
	default:
		return json.Unmarshal([]byte(text), v)
	}
	return nil
}

// Digest returns the SHA-256 of an Arrow file, in hexadecimal.
func Digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

// Encode returns the file in Arrow's IPC file format.
func (f *File) Encode() ([]byte, error) {
	var out bytes.Buffer
	err := f.Write(&out)
	return out.Bytes(), err
}

// Write is [File.Encode] to a stream.
func (f *File) Write(out io.Writer) error {
	schema, err := f.schema()
	if err != nil {
		return err
	}
	if slices.ContainsFunc(f.Rows, func(row Row) bool { return row.Abridged != nil }) {
		return errors.New("an outline cannot be encoded")
	}
	writer, err := ipc.NewFileWriter(out, ipc.WithSchema(schema))
	if err != nil {
		return err
	}

	for rest := f.Rows; len(rest) > 0; {
		count := recordBatchLength(rest)
		if err := writeRecordBatch(writer, schema, rest[:count]); err != nil {
			return err
		}
		rest = rest[count:]
	}
	return writer.Close()
}

func (f *File) schema() (*arrow.Schema, error) {
	keys := []string{metadataPrefix + "format"}
	values := []string{formatVersion}
	for _, entry := range f.metadata() {
		text, _, err := entry.text()
		if err != nil {
			return nil, err
		}
		keys = append(keys, metadataPrefix+entry.name)
		values = append(values, text)
	}

	var fields []arrow.Field
	for _, column := range new(Row).columns() {
		var kind arrow.DataType = arrow.BinaryTypes.String
		if _, isNumber := column.value.(*int); isNumber {
			kind = arrow.PrimitiveTypes.Int64
		}
		fields = append(fields, arrow.Field{Name: column.name, Type: kind, Nullable: true})
	}
	return arrow.NewSchema(fields, new(arrow.NewMetadata(keys, values))), nil
}

// recordBatchLength returns how many of the rows go into the next record batch.
func recordBatchLength(rows []Row) int {
	weight := 0
	for i := range rows {
		weight += rows[i].Weight()
		if weight >= recordBatchSize {
			return i + 1
		}
	}
	return len(rows)
}

func writeRecordBatch(writer *ipc.FileWriter, schema *arrow.Schema, rows []Row) error {
	builder := array.NewRecordBuilder(memory.DefaultAllocator, schema)
	defer builder.Release()
	for i := range rows {
		for j, column := range rows[i].columns() {
			if err := appendCell(builder.Field(j), column); err != nil {
				return err
			}
		}
	}
	batch := builder.NewRecordBatch()
	defer batch.Release()
	return writer.Write(batch)
}

func appendCell(builder array.Builder, cell field) error {
	if number, ok := cell.value.(*int); ok {
		builder.(*array.Int64Builder).Append(int64(*number))
		return nil
	}
	text, null, err := cell.text()
	if null {
		builder.AppendNull()
	} else {
		builder.(*array.StringBuilder).Append(text)
	}
	return err
}

// Verify checks a stored file against its digest.
func Verify(data []byte, digest string) error {
	if Digest(data) != digest {
		return Errorf(ErrDamaged, "the action's stored Arrow file does not match its digest, so nothing in it will run")
	}
	return nil
}

// Decode reads a file that [File.Encode] wrote. The digest is checked first,
// because arrow-go is not safe on other input.
func Decode(data []byte, digest string) (*File, error) {
	if err := Verify(data, digest); err != nil {
		return nil, err
	}
	reader, err := ipc.NewFileReader(bytes.NewReader(data), ipc.WithBodySizeLimit(int64(len(data))))
	if err != nil {
		return nil, err
	}
	defer reader.Close()

	var f File
	if err := f.readMetadata(reader.Schema().Metadata()); err != nil {
		return nil, err
	}
	for i := range reader.NumRecords() {
		if err := f.readRecordBatch(reader, i); err != nil {
			return nil, err
		}
	}
	return &f, nil
}

func (f *File) readMetadata(metadata arrow.Metadata) error {
	version, _ := metadata.GetValue(metadataPrefix + "format")
	if !slices.Contains([]string{"2", "3", formatVersion}, version) {
		return fmt.Errorf("the action has format %q, which needs a newer Drawbridge", version)
	}
	for _, entry := range f.metadata() {
		text, _ := metadata.GetValue(metadataPrefix + entry.name)
		if err := entry.set(text); err != nil {
			return fmt.Errorf("the action's %s: %w", entry.name, err)
		}
	}
	return nil
}

func (f *File) readRecordBatch(reader *ipc.FileReader, index int) error {
	batch, err := reader.RecordBatchAt(index)
	if err != nil {
		return err
	}
	defer batch.Release()
	f.Rows = slices.Grow(f.Rows, int(batch.NumRows()))
	for i := range int(batch.NumRows()) {
		var row Row
		for j, cell := range row.columns()[:batch.NumCols()] {
			column := batch.Column(j)
			if !column.IsValid(i) {
				continue
			}
			if err := cell.set(column.ValueStr(i)); err != nil {
				return fmt.Errorf("row %d, %s: %w", len(f.Rows)+1, cell.name, err)
			}
		}
		f.Rows = append(f.Rows, row)
	}
	return nil
}
