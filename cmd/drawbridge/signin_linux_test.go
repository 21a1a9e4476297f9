package main

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// terminal returns a terminal at which some text has been typed.
func (s *site) terminal(typed string) *os.File {
	keyboard, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	s.check(err)
	s.Cleanup(func() { keyboard.Close() })
	s.check(unix.IoctlSetPointerInt(int(keyboard.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(int(keyboard.Fd()), unix.TIOCGPTN)
	s.check(err)
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	s.check(err)
	s.Cleanup(func() { terminal.Close() })
	_, err = keyboard.WriteString(typed)
	s.check(err)
	return terminal
}

func TestReviewAsksWhoIsAtTheTerminal(t *testing.T) {
	s := newSite(t, "identities: {ann: {roles: [reviewer]}, bo: {roles: [reviewer]}}")
	s.listen()
	for typed, who := range map[string]string{"bob\nbo\n": "bo", "\n": "owner"} {
		var questions strings.Builder
		review := s.command("review", "--print")
		review.Stdin = s.terminal(typed)
		review.Stderr = &questions
		link, err := review.Output()
		s.check(err)
		contains(t, questions.String(), "Who are you? Type one of ann, bo")
		contains(t, s.visitor().submit(strings.TrimSpace(string(link)), ""), ">"+who+"</span>")
	}
}
