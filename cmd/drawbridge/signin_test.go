//go:build unix

package main

import (
	"bufio"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"syscall"
	"testing"

	"github.com/drawbridge/drawbridge/host"
)

func (s *site) link(args ...string) string {
	s.Helper()
	return strings.TrimSpace(string(s.run(0, append([]string{"review", "--print"}, args...)...)))
}

func TestReviewFindsOutWhoIsThereAndSignsOneOut(t *testing.T) {
	s := newSite(t, mockServer+`identities: {agent: {roles: [operator]}, ann: {roles: [reviewer]}, bo: {roles: [reviewer]}}
policy: [{name: for bo, when: arguments.to == "bo", then: approve, approvers: [bo]}]`)
	e := s.editor("", nil)
	forAnyone, forBo := e.write(`"a"`).Action, e.write(`"bo"`).Action
	contains(t, string(s.run(2, "review", forAnyone.ID, "--json")), "say who you are with --as: ann, bo")

	ann, bo := s.visitor(), s.visitor()
	contains(t, bo.submit(s.link(forBo.ID), ""), "<dd>bo</dd>", `value="approve all"`)
	contains(t, ann.submit(s.link(forAnyone.ID, "--as", "ann"), ""), `value="approve all"`)

	unused := s.link("--as", "ann")
	contains(t, string(s.run(0, "review", "--sign-out", "--as", "ann")), "ann is signed out of every browser")
	contains(t, ann.get(forAnyone.ReviewURL), "Sign in to review")
	contains(t, s.visitor().get(unused), "has been used or has expired")
	contains(t, bo.get(forAnyone.ReviewURL), `value="approve all"`)
}

func TestAHostTakesOverThePortOfReview(t *testing.T) {
	spare := httptest.NewServer(nil)
	spare.Close()
	fixed := fmt.Sprintf("review: {listen: %q}", spare.Listener.Addr())
	overStdio := func(s *site) { s.editor("", nil) }
	for name, test := range map[string]struct {
		yaml  string
		serve func(*site)
	}{
		"stdio":         {"", overStdio},
		"review.listen": {fixed, overStdio},
		"HTTP":          {"", func(s *site) { s.listen() }},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, test.yaml)
			review := s.command("review", "--print")
			out, err := review.StdoutPipe()
			s.check(err)
			s.check(review.Start())
			t.Cleanup(func() { _ = review.Process.Kill() })
			link, _ := bufio.NewReader(out).ReadString('\n')
			address, _, _ := strings.Cut(link, host.PagesPath)

			test.serve(s)
			s.check(review.Process.Signal(syscall.SIGINT))
			s.check(review.Wait())
			eventually(t, "the address answers again", func() bool {
				response, err := http.Get(address)
				return err == nil && response.Body.Close() == nil
			})
			contains(t, s.visitor().submit(strings.TrimSpace(link), ""), "<h1>Inbox")
			contains(t, s.link(), address)
		})
	}
}

func TestReviewLinksToServeURLWhileAHostIsThere(t *testing.T) {
	notOurs := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(notOurs.Close)
	s := newSite(t, fmt.Sprintf("serve: {url: %q}", notOurs.URL))
	contains(t, string(s.run(1, "review", "--print", "--json")), "no host serves the pages there")
	s.listen()
	contains(t, s.link(), notOurs.URL+"/review/sign-in?code=")
}
