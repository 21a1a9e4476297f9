//go:build unix

package main

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/drawbridge/drawbridge/bridge/audit"
	"github.com/drawbridge/drawbridge/host"
)

const mockServer = "servers:\n  m: {command: mock, env: {MOCK_MODE: normal, MOCK_LEDGER: ledger}, trust_annotations: true}\n"

// An editor is an MCP client of `drawbridge serve`.
type editor struct {
	*site
	*mcp.ClientSession
}

func (s *site) editor(version string, options *mcp.ClientOptions) editor {
	session, err := mcp.NewClient(&mcp.Implementation{Name: "editor"}, options).Connect(s.Context(),
		&mcp.CommandTransport{Command: s.command("serve")}, &mcp.ClientSessionOptions{ProtocolVersion: version})
	s.check(err)
	s.Cleanup(func() { session.Close() })
	return editor{s, session}
}

func (e editor) want(status host.Status, name string, arguments object) (report host.Report) {
	e.Helper()
	result, err := e.CallTool(e.Context(), &mcp.CallToolParams{Name: name, Arguments: arguments})
	e.check(err)
	if text := result.Content[0].(*mcp.TextContent).Text; json.Unmarshal([]byte(text), &report) != nil || report.Status != status {
		e.Fatalf("%s: want %s, got %s", name, status, text)
	}
	return report
}

func (e editor) write(to string) host.Report {
	e.Helper()
	return e.want(host.AwaitingApproval, "execute_python", object{"code": fmt.Sprintf(`call_tool("mcp:m:send", {"to": %s})`, to)})
}

// A visitor submits the hidden fields of each page's form.
type visitor struct {
	*site
	http.Client
	// roots has the path of its sign-in at each address, as a browser's script would keep it.
	roots map[string]string
}

func (s *site) visitor() *visitor {
	jar, _ := cookiejar.New(nil)
	return &visitor{s, http.Client{Jar: jar}, map[string]string{}}
}

func (v *visitor) text(response *http.Response, err error) string {
	v.Helper()
	v.check(err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	v.check(err)
	if match := regexp.MustCompile(`data-root="([^"]+)" data-signed-in`).FindSubmatch(body); match != nil {
		v.roots["http://"+response.Request.URL.Host] = string(match[1])
	}
	return string(body)
}

func (v *visitor) keyed(address string) string {
	origin, page, isPage := strings.Cut(address, host.PagesPath)
	if root := v.roots[origin]; isPage && root != "" {
		return origin + root + page
	}
	return address
}

func (v *visitor) get(address string) string { return v.text(v.Get(v.keyed(address))) }

func (v *visitor) submit(address, do string) string {
	form := url.Values{"do": {do}}
	for _, field := range regexp.MustCompile(`type="hidden" name="(\w+)" value="(.*?)"`).FindAllStringSubmatch(v.get(address), -1) {
		form.Set(field[1], field[2])
	}
	return v.text(v.PostForm(v.keyed(address), form))
}

func TestTwoEditorsOnALaptop(t *testing.T) {
	s := newSite(t, mockServer)
	editors := []editor{s.editor("", nil), s.editor("", nil)}
	reports := []host.Report{editors[0].write(`"a"`), editors[1].write(`"b"`)}
	v := s.visitor()
	contains(t, v.get(reports[0].Action.ReviewURL), "Sign in to review", "drawbridge review --config", reports[0].Action.ID)
	contains(t, v.submit(strings.TrimSpace(string(s.run(0, "review", "--print"))), ""), "(2) Inbox")
	for i, report := range reports {
		contains(t, v.submit(report.Action.ReviewURL, "approve all"), "Your approval is recorded")
		editors[i].want(host.Completed, "get_run", object{"run_id": report.RunID, "wait_seconds": 40})
		address, _, _ := strings.Cut(report.Action.ReviewURL, host.PagesPath)
		contains(t, v.get(address+"/v1/runs"), "404")
	}
	contains(t, s.script(3, `call_tool("mcp:m:send", {"to": "c"})`).Action.ReviewURL, "http://127.0.0.1:")

	editors[0].Close()
	s.editor("", nil)
	contains(t, v.get(reports[0].Action.ReviewURL), "has completed")
}

func TestReviewAndTheDemoServeByThemselves(t *testing.T) {
	s := newSite(t, mockServer)
	if report := s.script(3, `call_tool("mcp:m:send", {"to": "a"})`); report.Action.ReviewURL != "" {
		t.Errorf("no host serves %s", report.Action.ReviewURL)
	}
	s.write("bin/xdg-open", "#!/bin/sh\necho \"$1\" > opened\n")
	s.write("bin/open", s.read("bin/xdg-open"))
	s.check(syscall.Chmod(s.dir+"/bin/xdg-open", 0o700))
	s.check(syscall.Chmod(s.dir+"/bin/open", 0o700))
	for command, want := range map[string]string{"review": "1 × send on m", "demo --web": "200 × update_ticket on shop, 1 × delete_ticket on shop"} {
		cmd := s.command(strings.Fields(command)...)
		cmd.Env = append(cmd.Environ(), "PATH="+s.dir+"/bin:"+cmd.Path[:strings.LastIndex(cmd.Path, "/")])
		out, err := cmd.StdoutPipe()
		s.check(err)
		s.check(cmd.Start())
		link, _ := bufio.NewReader(out).ReadString('\n')
		eventually(t, "a browser is started", func() bool { return s.read("opened") == link })
		contains(t, s.visitor().submit(strings.TrimSpace(link), ""), want)
		s.check(cmd.Process.Signal(syscall.SIGINT))
		s.check(cmd.Wait())
	}
}

func TestElicitation(t *testing.T) {
	for _, version := range []string{"2025-11-25", "2026-07-28"} {
		t.Run(version, func(t *testing.T) {
			s, answers, asked := newSite(t, mockServer), make(chan func() object, 1), make(chan string, 10)
			e := s.editor(version, &mcp.ClientOptions{ElicitationHandler: func(_ context.Context, r *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
				asked <- r.Params.Message
				if content := (<-answers)(); content != nil {
					return &mcp.ElicitResult{Action: "accept", Content: content}, nil
				}
				return &mcp.ElicitResult{Action: "cancel"}, nil
			}})
			ask := func(report host.Report, want host.Status, answer object) host.Report {
				answers <- func() object { return answer }
				return e.want(want, "execute_action", object{"action_id": report.Action.ID, "wait_seconds": map[bool]float64{true: 1, false: 40}[answer == nil]})
			}
			first := e.write(`"a\u202e"`)
			if e.want(host.AwaitingApproval, "execute_action", object{"action_id": first.Action.ID}); len(asked) > 0 {
				t.Fatal("it asked, though that is off by default")
			}

			s.write("drawbridge.yaml", mockServer+"review: {elicitation: true}")
			second := e.write(`"b"`)
			contains(t, second.Next, "execute_action")
			ask(first, host.AwaitingApproval, nil)
			contains(t, <-asked, "send on m", `to: "a\u202e"`)
			ask(first, host.Completed, object{"decision": "approve"})
			contains(t, ask(second, host.Failed, object{"decision": "reject", "reason": "not b"}).Error.Message, "not b")
			contains(t, fmt.Sprint(decoded[[]audit.Record](s, 0, "audit", "list", "--event", "decision")), "elicitation")

			// The rows change while the prompt is open.
			third := e.write(`"c"`)
			answers <- func() object {
				s.run(0, "actions", "edit", third.Action.ID, "--row", "1", "--digest", third.Action.Digest, "--arguments", `{"to": "d"}`)
				return object{"decision": "approve"}
			}
			_, err := e.CallTool(t.Context(), &mcp.CallToolParams{Name: "execute_action", Arguments: object{"action_id": third.Action.ID, "wait_seconds": 3}})
			s.check(err)
			// An answer that nobody asked for.
			_, err = e.CallTool(t.Context(), &mcp.CallToolParams{Name: "execute_action", Arguments: object{"action_id": third.Action.ID}, RequestState: "forged",
				InputResponses: mcp.InputResponseMap{"decision": &mcp.ElicitResult{Action: "accept", Content: object{"decision": "approve"}}}})
			s.check(err)
			e.want(host.AwaitingApproval, "get_run", object{"run_id": third.RunID})

			before, long := len(asked), e.write(`"x" * 5000`)
			if e.want(host.AwaitingApproval, "execute_action", object{"action_id": long.Action.ID}); len(asked) > before || strings.Count(s.read("ledger"), "send") != 1 {
				t.Errorf("%d prompts, and the ledger %s", len(asked), s.read("ledger"))
			}
		})
	}
}

func TestAThreadsImageComesAsImageContent(t *testing.T) {
	s := newSite(t, "libraries: {folders: [lib]}")
	s.write("lib/charts.py", `def dot(): return b"\x89PNG\r\n\x1a\n\0"`)
	e := s.editor("", nil)
	tools, err := e.ListTools(t.Context(), nil)
	s.check(err)
	contains(t, tools.Tools[1].Description, "the standard library and charts")
	report := e.want(host.Completed, "execute_python", object{"thread": "t", "code": `import charts; open("dot.png", "wb").write(charts.dot())`})
	result, err := e.CallTool(t.Context(), &mcp.CallToolParams{Name: "read_document", Arguments: object{"id": report.Thread.Files[0].ID}})
	s.check(err)
	if image, ok := result.Content[0].(*mcp.ImageContent); !ok || image.MIMEType != "image/png" || len(image.Data) != 9 {
		t.Errorf("%+v", result.Content[0])
	}
}

func TestAnAgentCancelsItsRun(t *testing.T) {
	e := newSite(t, mockServer).editor("2025-11-25", nil)
	paused := e.write(`"a"`)
	cancelled := e.want(host.Cancelled, "get_run", object{"run_id": paused.RunID, "cancel": true})
	contains(t, fmt.Sprint(cancelled.Action.Counts), "cancelled:1")
}
