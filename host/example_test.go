package host_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge/web"
	"github.com/drawbridge/drawbridge/host"
	"github.com/drawbridge/drawbridge/host/config"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func Example() {
	// Any MCP server will do. This one has a tool that invites someone.
	type invitation struct {
		To string `json:"to"`
	}
	calendar := mcp.NewServer(&mcp.Implementation{Name: "calendar"}, nil)
	mcp.AddTool(calendar, &mcp.Tool{Name: "invite"}, func(_ context.Context, _ *mcp.CallToolRequest, in invitation) (*mcp.CallToolResult, any, error) {
		fmt.Println("the server invites", in.To)
		return nil, map[string]bool{"sent": true}, nil
	})
	server := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return calendar }, nil))
	defer server.Close()

	ctx := context.Background()
	state := must(os.MkdirTemp("", "example"))
	defer os.RemoveAll(state)
	local := config.Server{URL: server.URL, Access: config.Access{AllowAddresses: []web.Allowance{web.Loopback}}}
	h := must(host.Open(ctx, config.Config{State: state, Servers: map[string]config.Server{"calendar": local}}, host.Options{}))
	defer h.Close()
	session := must(h.As(""))

	report := must(session.Run(ctx, host.Script{Code: `
for team in ["design", "support"]:
    call_tool("mcp:calendar:invite", {"to": team})
"invited"`}))
	fmt.Println(report.Status)

	// Show these rows to a person, and approve the digest of what they saw.
	action := must(session.Action(ctx, report.Action.ID))
	for _, row := range action.Rows {
		fmt.Println(row.Tool, string(row.Arguments))
	}
	must(session.Decide(ctx, action.ID, actions.Decision{Approve: true, Digest: action.Digest}))

	report = must(session.Resume(ctx, report.RunID))
	fmt.Println(report.Status, string(report.Result))

	// Output:
	// awaiting_approval
	// mcp:calendar:invite {"to":"design"}
	// mcp:calendar:invite {"to":"support"}
	// the server invites design
	// the server invites support
	// completed "invited"
}
