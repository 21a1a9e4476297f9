package rowfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

var (
	fileMagic    = []byte("ARROW1")
	continuation = []byte{0xff, 0xff, 0xff, 0xff}
	endOfStream  = []byte{0xff, 0xff, 0xff, 0xff, 0, 0, 0, 0}
)

type batchReader interface {
	Schema() *arrow.Schema
	Read() (arrow.RecordBatch, error)
}

// A budget is an allocator that refuses a buffer which decompression would make huge.
type budget struct {
	memory.Allocator
	limits Limits
}

func (b budget) Allocate(size int) []byte {
	if int64(size) > b.limits.Bytes {
		panic(b.limits.tooLarge())
	}
	return b.Allocator.Allocate(size)
}

func invalid(cause any) error { return fmt.Errorf("it is not valid Arrow: %.300v", cause) }

// open returns a reader of the Arrow file or stream that data holds.
func open(data []byte, limits Limits) (batchReader, error) {
	source := bytes.NewReader(data)
	options := []ipc.Option{
		ipc.WithAllocator(budget{memory.DefaultAllocator, limits}),
		ipc.WithMetadataSizeLimit(int64(len(data))),
		ipc.WithBodySizeLimit(int64(len(data))),
	}
	if bytes.HasPrefix(data, fileMagic) {
		file, err := ipc.NewFileReader(source, options...)
		if err != nil {
			return nil, invalid(err)
		}
		return file, nil
	}

	if !bytes.HasPrefix(data, continuation) {
		return nil, errors.New("it is not an Arrow IPC file or stream; " +
			"write one with pyarrow.feather.write_feather or polars' write_ipc")
	}
	// Without this check, a stream that was cut between two batches would read as whole.
	if !bytes.HasSuffix(data, endOfStream) {
		return nil, invalid("the stream is cut short, or its writer was not closed")
	}
	stream, err := ipc.NewReader(source, options...)
	if err != nil {
		return nil, invalid(err)
	}
	return wholeStream{stream, source}, nil
}

// A wholeStream refuses what follows the end, so that no rows are dropped unseen.
type wholeStream struct {
	*ipc.Reader
	source *bytes.Reader
}

func (s wholeStream) Read() (arrow.RecordBatch, error) {
	batch, err := s.Reader.Read()
	if errors.Is(err, io.EOF) && s.source.Len() > 0 {
		err = errors.New("more data follows the end of the stream")
	}
	return batch, err
}

// parse returns the rows in data. It turns arrow-go's panics, and the budget's, into errors.
func parse(data []byte, limits Limits) (rows []row, err error) {
	defer func() {
		if r := recover(); r != nil {
			err = invalid(r)
		}
	}()
	reader, err := open(data, limits)
	if err != nil {
		return nil, err
	}
	if err := checkSchema(reader.Schema()); err != nil {
		return nil, err
	}
	return readRows(reader, limits)
}

func readRows(reader batchReader, limits Limits) ([]row, error) {
	var rows []row
	room := limits.Bytes
	for {
		batch, err := reader.Read()
		switch {
		case err == io.EOF && len(rows) == 0: //nolint:errorlint // a wrapped EOF is a message cut short
			return nil, errors.New("it has no rows")
		case err == io.EOF: //nolint:errorlint // as above
			return rows, nil
		case err != nil:
			return nil, invalid(err)
		case batch.NumRows() > int64(limits.Rows-len(rows)):
			return nil, fmt.Errorf("it has more rows than the action_rows limit (%d)", limits.Rows)
		}
		for i := range int(batch.NumRows()) {
			r, err := rowAt(batch, i)
			if err != nil {
				return nil, fmt.Errorf("row %d: %w", len(rows)+1, err)
			}
			room -= int64(len(r.Tool) + len(r.Arguments) + len(r.Reason))
			if room < 0 {
				return nil, limits.tooLarge()
			}
			rows = append(rows, r)
		}
	}
}

func checkSchema(schema *arrow.Schema) error {
	var names []string
	for _, field := range schema.Fields() {
		names = append(names, field.Name)
	}
	for _, name := range []string{"tool_name", "arguments_json", "reason"} {
		fields, _ := schema.FieldsByName(name)
		switch {
		case len(fields) > 1:
			return fmt.Errorf("it has two columns named %s", name)
		case len(fields) == 0 && name != "reason":
			return fmt.Errorf("it has no column %s; its columns are %.200q", name, strings.Join(names, ", "))
		case len(fields) == 1 && !isText(fields[0].Type):
			return fmt.Errorf("the column %s has type %.100s, and must be text; "+
				"for arguments, use json.dumps on each row", name, fields[0].Type)
		}
	}
	return nil
}

func isText(t arrow.DataType) bool {
	if dictionary, ok := t.(*arrow.DictionaryType); ok {
		t = dictionary.ValueType
	}
	if extension, ok := t.(arrow.ExtensionType); ok { // such as arrow.json
		t = extension.StorageType()
	}
	switch t.ID() {
	case arrow.STRING, arrow.LARGE_STRING, arrow.STRING_VIEW, arrow.NULL:
		return true
	}
	return false
}

func rowAt(batch arrow.RecordBatch, i int) (row, error) {
	cell := func(name string) string {
		if columns := batch.Schema().FieldIndices(name); len(columns) > 0 {
			return textAt(batch.Column(columns[0]), i)
		}
		return ""
	}
	r := row{Tool: cell("tool_name"), Arguments: cell("arguments_json"), Reason: cell("reason")}
	switch {
	case r.Tool == "" || r.Arguments == "":
		return r, errors.New("tool_name or arguments_json is empty; for no arguments, give {}")
	case !utf8.ValidString(r.Tool) || !utf8.ValidString(r.Arguments) || !utf8.ValidString(r.Reason):
		return r, invalid("a text column is not UTF-8")
	case cell("references_json") != "":
		return r, errors.New("it uses the result of another row, which only a script can supply")
	}
	return r, nil
}

func textAt(column arrow.Array, i int) string {
	if column.IsNull(i) {
		return ""
	}
	switch c := column.(type) {
	case *array.Dictionary:
		return textAt(c.Dictionary(), c.GetValueIndex(i))
	case array.ExtensionArray:
		return textAt(c.Storage(), i)
	case array.StringLike:
		return strings.Clone(c.Value(i)) // a batch is valid only until the next is read
	}
	return ""
}
