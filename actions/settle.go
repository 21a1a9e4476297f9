package actions

import (
	"encoding/json"
	"fmt"
	"strings"
)

// A Settlement says what really became of a row whose outcome is unknown.
type Settlement struct {
	Row       int
	Succeeded bool
	// Result is the JSON that the script's call returns if it succeeded. Nil is None.
	Result json.RawMessage
	// Note goes into the script's ToolError if it failed.
	Note string
	// ByQuery says that the tool's own server answered, and no person.
	ByQuery bool
}

// Settle applies a settlement. A person may settle only a row that the owner's rules give them a say on.
func (a *Action) Settle(s Settlement, by string) error {
	if err := a.checkStatus(s.Row, Unknown); err != nil {
		return err
	}
	if err := a.checkEligible(s.Row, by); err != nil && !s.ByQuery {
		return err
	}
	if s.Result != nil && !s.Succeeded {
		return Errorf(ErrInvalid, "a row that failed has no result")
	}
	if s.Result != nil && !json.Valid(s.Result) {
		return Errorf(ErrInvalid, "the result must be JSON; put a string in double quotes")
	}

	state := &a.States[s.Row-1]
	state.SettledBy = by
	if !s.Succeeded {
		note := fmt.Sprintf("the outcome was unknown, and %s found that the call did not take effect: %s", by, s.Note)
		state.Status = Failed
		state.Note = strings.TrimSuffix(note, ": ")
		return nil
	}

	state.Status = Succeeded
	state.Note = s.Note
	state.Result = s.Result
	if s.Result == nil {
		state.Result = json.RawMessage("null")
	}
	return nil
}
