package store

import (
	"database/sql"
	"database/sql/driver"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// exec runs a statement, and returns the number of rows that it changed.
func (t *tx) exec(query string, args ...any) int64 {
	if t.failed() {
		return 0
	}
	result, err := t.conn.exec(query, args)
	if err != nil {
		t.fail(t.db.classify(err))
		return 0
	}
	changed, err := result.RowsAffected()
	t.fail(err)
	if changed > 0 {
		t.hasWritten = true
	}
	return changed
}

// A statement is a query with its arguments. It runs only when one of its methods is called.
type statement struct {
	tx   *tx
	text string
	args []any
}

func (t *tx) query(text string, args ...any) statement { return statement{t, text, args} }

// each scans every row into the same variables, and calls visit after each. visit may fail the transaction, which
// ends the loop, but may not run a statement in it.
func (s statement) each(into []any, visit func()) {
	t := s.tx
	if t.failed() {
		return
	}
	err := t.conn.query(s.text, s.args, func(rows *sql.Rows) {
		for !t.failed() && rows.Next() {
			if err := rows.Scan(into...); err != nil {
				t.fail(err)
				return
			}
			visit()
		}
	})
	t.fail(t.db.classify(err))
}

// scan reads the statement's one row, and reports whether there was one.
func (s statement) scan(into ...any) (found bool) {
	s.each(into, func() { found = true })
	return found
}

// strings returns the values of the statement's one column.
func (s statement) strings() (values []string) {
	var value string
	s.each([]any{&value}, func() { values = append(values, value) })
	return values
}

// integers is [statement.strings] for a column of integers.
func (s statement) integers() (values []int64) {
	var value int64
	s.each([]any{&value}, func() { values = append(values, value) })
	return values
}

// exists reports whether a query finds a row. The query is given from its FROM on.
func (t *tx) exists(from string, args ...any) bool {
	return t.query("SELECT 1 "+from+" LIMIT 1", args...).scan(new(int))
}

// insertBatch is how many rows one INSERT adds. The rest go singly, so that there are only two statements to compile.
const insertBatch = 50

// insert adds count rows to into, which is a table with its list of columns. It calls row for the values of each,
// in order.
func (t *tx) insert(into string, count int, row func(i int) []any) {
	for done := 0; done < count; {
		size := 1
		if count-done >= insertBatch {
			size = insertBatch
		}
		var args []any
		var tuples []string
		for i := range size {
			values := row(done + i)
			tuples = append(tuples, "("+placeholders(len(args)+1, len(values))+")")
			args = append(args, values...)
		}
		t.exec("INSERT INTO "+into+" VALUES "+strings.Join(tuples, ", "), args...)
		done += size
	}
}

// placeholders returns a list such as "$3, $4, $5".
func placeholders(first, count int) string {
	list := make([]string, count)
	for i := range list {
		list[i] = "$" + strconv.Itoa(first+i)
	}
	return strings.Join(list, ", ")
}

// millis stores a time as Unix milliseconds, and the zero time as 0.
type millis struct{ *time.Time }

func (m millis) Value() (driver.Value, error) {
	if m.IsZero() {
		return int64(0), nil
	}
	return m.UnixMilli(), nil
}

func (m millis) Scan(value any) error {
	*m.Time = time.Time{}
	if n, _ := value.(int64); n != 0 {
		*m.Time = time.UnixMilli(n).UTC()
	}
	return nil
}

// asJSON stores a value as JSON text. To scan, give it a pointer.
type asJSON struct{ value any }

func (j asJSON) Value() (driver.Value, error) {
	data, err := json.Marshal(j.value)
	return string(data), err
}

func (j asJSON) Scan(value any) error {
	text, ok := value.(string)
	if !ok {
		return fmt.Errorf("a JSON column holds %T", value)
	}
	return json.Unmarshal([]byte(text), j.value)
}
