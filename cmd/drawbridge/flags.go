package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/host"
)

// requireFlags marks some of a command's flags as required, and returns the command.
func requireFlags(cmd *cobra.Command, flags ...string) *cobra.Command {
	for _, name := range flags {
		cobra.CheckErr(cmd.MarkFlagRequired(name))
	}
	return cmd
}

// listFlags adds the flags that narrow a list.
func listFlags(cmd *cobra.Command, filter *host.Filter, statuses ...string) *cobra.Command {
	cmd.Flags().IntVar(&filter.Limit, "limit", 0, "list only the newest `N`")
	if statuses != nil {
		cmd.Flags().StringVar(&filter.Status, "status", "", "list only one `STATUS`: "+strings.Join(statuses, ", "))
	}
	cmd.PreRunE = func(*cobra.Command, []string) error {
		switch {
		case filter.Limit < 0:
			return errors.New("--limit must be above zero")
		case filter.Status != "" && !slices.Contains(statuses, filter.Status):
			return fmt.Errorf("--status must be one of %s", strings.Join(statuses, ", "))
		}
		return nil
	}
	return cmd
}

// A rowsFlag collects sets of rows. It refuses an empty list, so that an unset shell variable cannot mean every row.
type rowsFlag struct{ *actions.RowSet }

func (f rowsFlag) Type() string { return "ROWS" }

func (f rowsFlag) Set(text string) (err error) {
	if *f.RowSet != nil {
		text = f.String() + "," + text
	}
	*f.RowSet, err = actions.ParseRowSet(text)
	return err
}

// A timeFlag takes a time, a day, or a duration that says how long ago.
type timeFlag struct{ *time.Time }

func (timeFlag) Type() string   { return "TIME" }
func (timeFlag) String() string { return "" }

func (f timeFlag) Set(text string) error {
	if ago, err := time.ParseDuration(text); err == nil {
		*f.Time = time.Now().Add(-ago)
		return nil
	}
	for _, layout := range []string{time.RFC3339, time.DateOnly} {
		if parsed, err := time.ParseInLocation(layout, text, time.Local); err == nil {
			*f.Time = parsed
			return nil
		}
	}
	return errors.New("give a form such as 2030-01-31, 2030-01-31T09:00:00Z, or 24h for that long ago")
}
