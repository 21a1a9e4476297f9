package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/cmd/drawbridge/internal/render"
	"github.com/drawbridge/drawbridge/host"
	"github.com/drawbridge/drawbridge/host/display"
)

// errQuit ends a walk through the pending actions.
var errQuit = errors.New("the reviewer has quit")

// walkCommand asks about each pending action in turn. A decision names the digest of what was just shown.
func (a *app) walkCommand() *cobra.Command {
	run := func(ctx context.Context, s *host.Session, _ []string) error {
		if a.json {
			return invalidf("this command asks a person, so it has no --json")
		}
		pending, err := s.Actions(ctx, host.Filter{Status: string(actions.StatusPending)})
		if err != nil {
			return err
		}
		shown := 0
		for _, summary := range slices.Backward(pending) { // the oldest first
			isMine, err := a.walkAction(ctx, s, summary.ID)
			if errors.Is(err, errQuit) {
				return nil
			}
			if err != nil {
				return err
			}
			if isMine {
				shown++
			}
		}
		if shown == 0 {
			fmt.Println("Nothing waits for you.")
		}
		return nil
	}
	return a.command("review", "Step through the pending actions, and decide each", run)
}

// walkAction shows an action and asks about it, until the reviewer has no row of it left or goes on.
func (a *app) walkAction(ctx context.Context, s *host.Session, id string) (wasShown bool, err error) {
	isFull := false
	for {
		review, err := s.Review(ctx, id)
		if err != nil {
			return wasShown, err
		}
		if review.Mine == nil {
			if review.Reviewer == "" { // the session is no reviewer at all
				return wasShown, review.Barred
			}
			return wasShown, nil
		}
		wasShown = true
		unseen, err := showReview(ctx, os.Stdout, s, review, isFull)
		if err != nil {
			return true, err
		}
		render.Warnings(os.Stdout, review)

		choice, err := askChoice(ctx, review)
		switch {
		case err != nil:
			return true, err
		case choice == "n":
			return true, nil
		case choice == "f":
			isFull = true
			continue
		}
		err = a.decideAsChosen(ctx, s, review, choice, unseen)
		if errors.Is(err, host.ErrInvalid) || errors.Is(err, host.ErrConflict) || errors.Is(err, errDeclined) {
			fmt.Println("Nothing was decided:", render.Output(err.Error()))
		} else if err != nil {
			return true, err
		}
	}
}

// askChoice returns the letter of one of the choices that it offers. No answer is a default.
func askChoice(ctx context.Context, review *host.Review) (string, error) {
	choices := []string{"a approve", "r reject"}
	if len(review.Rows) > 1 {
		choices = append(choices, "s skip some rows", "g approve and go on if a row fails")
	}
	if review.OffersAsShown() {
		choices = append(choices, "w approve as shown, without reading again")
	}
	choices = append(choices, "f show in full", "n next", "q quit")
	question := fmt.Sprintf("\nDecide %s?  [%s] ", review.Mine.Phrase(), strings.Join(choices, ", "))
	for {
		answer, err := askOrQuit(ctx, question)
		answer = strings.ToLower(answer)
		if err != nil {
			return "", err
		}
		if answer == "q" {
			return "", errQuit
		}
		if slices.ContainsFunc(choices, func(choice string) bool { return choice[:1] == answer }) {
			return answer, nil
		}
	}
}

func (a *app) decideAsChosen(
	ctx context.Context, s *host.Session, review *host.Review, choice string, unseen actions.RowSet,
) error {
	d := actions.Decision{
		Digest:    review.Digest,
		Rows:      review.Mine,
		Approve:   choice == "a" || choice == "g" || choice == "w",
		KeepGoing: choice == "g",
		AsShown:   choice == "w",
		Skip:      choice == "s",
	}
	if d.Skip {
		rows, err := askOrQuit(ctx, "Which rows, such as 1-3,7? ")
		if err != nil {
			return err
		}
		if d.Rows, err = actions.ParseRowSet(rows); err != nil {
			return err
		}
	}
	if !d.Approve {
		var err error
		if d.Reason, err = askOrQuit(ctx, "Why? The agent will see this: "); err != nil {
			return err
		}
	}
	unseen = slices.DeleteFunc(unseen, func(n int) bool { return !slices.Contains(d.Rows, n) })
	if d.Approve && len(unseen) > 0 {
		question := fmt.Sprintf("You have not been shown %s. Choice f shows them. Approve all the same?",
			display.Count(len(unseen), "row"))
		if ok, err := confirm(ctx, question); !ok {
			return errors.Join(err, errDeclined)
		}
	}
	if err := warn(ctx, review.Action, d, false); err != nil {
		return err
	}
	after, err := s.Decide(ctx, review.ID, d)
	if err != nil {
		return err
	}
	fmt.Printf("%s %s of %s.\n", render.Verb(d.Outcome()), decidedRows(d, review.Action, after).Phrase(), after.ID)
	if after.Status() != actions.StatusPending {
		render.Choices(os.Stdout, &host.Review{Action: after}, a.invocationAs())
	}
	fmt.Println()
	return nil
}

// askOrQuit takes the end of the input as the reviewer's leaving.
func askOrQuit(ctx context.Context, question string) (string, error) {
	answer, hasEnded, err := ask(ctx, question)
	if err == nil && hasEnded {
		return "", errQuit
	}
	return answer, err
}
