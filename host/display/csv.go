package display

import (
	"encoding/csv"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/drawbridge/drawbridge/actions"
)

// maxColumns bounds the arguments that get a column of their own. All are in arguments_json.
const maxColumns = 50

var (
	// formula matches the start of a formula wherever a cell could begin. A spreadsheet that splits at semicolons or
	// tabs starts a cell after one, and after a line break too.
	formula        = regexp.MustCompile(`(^|[;\t\r\n])([\s\p{Z}"]*[=+@\-＝＋＠－])`)
	negativeNumber = regexp.MustCompile(`^-\d+(\.\d+)?$`)
)

// inert returns the text of a cell with nothing hidden, and with nothing that a spreadsheet would compute.
func inert(text string) string {
	if negativeNumber.MatchString(text) {
		return text
	}
	visible := Named(text, func(r rune) bool { return Hides(r) && r != '\n' })
	return formula.ReplaceAllString(visible, "$1'$2")
}

// CSV writes an action's rows for a spreadsheet. An apostrophe stands before anything that could start a formula.
// A row that has been sent has its references filled in.
func CSV(w io.Writer, a *actions.Action) error {
	// Excel misreads UTF-8 that has no byte order mark.
	if _, err := io.WriteString(w, "\ufeff"); err != nil {
		return err
	}
	out := csv.NewWriter(w)
	write := func(cells []string, argumentsJSON string) {
		for i := range cells {
			cells[i] = inert(cells[i])
		}
		_ = out.Write(append(cells, argumentsJSON)) // out.Error reports a failure
	}

	rows := slices.Clone(a.Rows)
	for n, call := range a.SentCalls() {
		rows[n-1].Call = call
	}
	columns, values := argumentColumns(rows)
	heading := []string{"row", "tool_name", "status", "decided_by", "note", "reason"}
	for _, name := range columns {
		heading = append(heading, "arguments."+name)
	}
	write(heading, "arguments_json")

	for i, row := range rows {
		state := a.States[i]
		cells := []string{strconv.Itoa(i + 1), row.Tool, string(state.Status), state.DecidedBy, state.Note, row.Reason}
		for _, name := range columns {
			cells = append(cells, values[i][name])
		}
		// The JSON must stay exact, so it gets no apostrophes. A semicolon can only be inside a string, where an
		// escape means the same and starts no cell.
		write(cells, strings.ReplaceAll(OneLine(row.Arguments), ";", `\u003b`))
	}
	out.Flush()
	return out.Error()
}

// argumentColumns returns the names of the arguments that get a column, and for each row its values by their paths.
func argumentColumns(rows []actions.Row) (names []string, values []map[string]string) {
	values = make([]map[string]string, len(rows))
	for i, row := range rows {
		values[i] = map[string]string{}
		for _, leaf := range Leaves(row.Call) {
			inList := leaf.Rest != ""
			if !inList && len(names) < maxColumns && !slices.Contains(names, leaf.Name) {
				names = append(names, leaf.Name)
			}
			if leaf.Kind == Reference {
				leaf.Text = "← " + leaf.Text
			}
			values[i][leaf.Name+leaf.Rest] = leaf.Text
		}
	}
	return names, values
}
