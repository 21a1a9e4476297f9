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
	// A spreadsheet that splits at semicolons or tabs starts a cell after one, and after a line break too.
	formula     = regexp.MustCompile(`(^|[;\t\r\n])([\s\p{Z}"]*[=+@\-＝＋＠－])`)
	plainNumber = regexp.MustCompile(`^-\d+(\.\d+)?$`)
)

func inert(text string) string {
	if plainNumber.MatchString(text) {
		return text
	}
	return formula.ReplaceAllString(Named(text, func(r rune) bool { return Hides(r) && r != '\n' }), "$1'$2")
}

// CSV writes an action's rows for a spreadsheet. An apostrophe stands before anything that could start a formula.
func CSV(w io.Writer, a *actions.Action) error {
	var names []string
	values := make([]map[string]string, len(a.Rows))
	for i, row := range a.Rows {
		values[i] = map[string]string{}
		for _, l := range Leaves(row.Call) {
			if l.Rest == "" && len(names) < maxColumns && !slices.Contains(names, l.Name) {
				names = append(names, l.Name)
			}
			if l.Kind == Reference {
				l.Text = "← " + l.Text
			}
			values[i][l.Name+l.Rest] = l.Text
		}
	}
	if _, err := io.WriteString(w, "\ufeff"); err != nil { // without it, Excel misreads UTF-8
		return err
	}
	out := csv.NewWriter(w)
	write := func(cells []string, argument func(name string) string, exact string) {
		for _, name := range names {
			cells = append(cells, argument(name))
		}
		for i := range cells {
			cells[i] = inert(cells[i])
		}
		_ = out.Write(append(cells, exact)) // Error has it
	}
	write([]string{"row", "tool_name", "status", "decided_by", "note", "reason"}, func(name string) string { return "arguments." + name }, "arguments_json")
	for i, row := range a.Rows {
		state := a.States[i]
		exact := strings.ReplaceAll(OneLine(row.Arguments), ";", `\u003b`) // one can only be part of a string
		write([]string{strconv.Itoa(i + 1), row.Tool, string(state.Status), state.DecidedBy, state.Note, row.Reason}, func(name string) string { return values[i][name] }, exact)
	}
	out.Flush()
	return out.Error()
}
