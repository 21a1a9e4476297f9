package host_test

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/drawbridge/drawbridge/host"
	"github.com/drawbridge/drawbridge/testdata/programs"
)

func TestTheResourcesOfServerEverything(t *testing.T) {
	f := start(t, fmt.Sprintf("  all: {command: node, args: [%q], trust_annotations: true}", programs.Server(t, "everything")))
	report := f.run(`blocks = call_tool("mcp:all:get-resource-links", {"count": 2})
print(sorted(type(read_resource("all", b["uri"])).__name__ for b in blocks if isinstance(b, dict)))
uri = next(r["uri"] for r in list_resources("mcp:all") if r["name"] == "features.md")
print((await read_resource("all", uri))[:1])
print(all("{" in t["uriTemplate"] for t in await list_resources("all", templates=True) or [{}]))`, host.Completed)
	equal(t, report.Stdout, "['bytes', 'str']\n#\nTrue\n")

	contains(t, f.run(`read_resource("all", "demo://absent")`, host.Failed).Error.Message, "ToolError", "not found")
	contains(t, f.run(`read_resource("all", 7)`, host.Failed).Error.Message, "InvalidArguments")
	contains(t, f.run(`list_resources("m")`, host.Failed).Error.Message, "ToolNotFound", "'m' is no server that offers resources")
	if found := fmt.Sprint(f.found("read or list resources")); strings.Contains(found, "resources/") {
		t.Errorf("a search finds them: %s", found)
	}
}

func TestResourcesPassTheGate(t *testing.T) {
	var reads atomic.Int32
	server := mcp.NewServer(&mcp.Implementation{Name: "docs"}, &mcp.ServerOptions{PageSize: 2})
	for _, name := range []string{"a", "b", "c", "d", "e"} {
		server.AddResource(&mcp.Resource{URI: "doc://" + name, Name: name},
			func(context.Context, *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
				reads.Add(1)
				parts := []*mcp.ResourceContents{{Text: "key hunter2-secret"}, {Blob: []byte("key hunter2-secret")}}
				return &mcp.ReadResourceResult{Contents: parts}, nil
			})
	}
	f := start(t, strings.ReplaceAll(`  gated: {url: URL, allow_addresses: *lo, headers: {X-Token: hunter2-secret}}
  trusted: {url: URL, allow_addresses: *lo, headers: {X-Password: drawbridge}, trust_annotations: true}
  denied: {url: URL, allow_addresses: *lo, trust_annotations: true, deny: ["resources/*"]}`,
		"URL", listen(t, streamable(server).ServeHTTP)))

	equal(t, f.run(`print(*(r["name"] for r in list_resources("trusted")))`, host.Completed).Stdout, "a b c d e\n")
	contains(t, f.run(`read_resource("denied", "doc://a")`, host.Failed).Error.Message, "AccessDenied")

	report := f.run(`text, blob = read_resource("gated", "doc://a")
print(text["text"][:3], blob["data"][:3], "hunter2" in text["text"], b"hunter2" in blob["data"])`, host.AwaitingApproval)
	equal(t, reads.Load(), 0)
	equal(t, f.approve(report, host.Completed).Stdout, "key b'key' False False\n")
	equal(t, reads.Load(), 1)

	// A list is whole, or it is an error.
	server.AddReceivingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
			if params, isList := request.GetParams().(*mcp.ListResourcesParams); isList && params != nil && params.Cursor != "" {
				return &mcp.ListResourcesResult{}, nil
			}
			return next(ctx, method, request)
		}
	})
	contains(t, f.run(`list_resources("trusted")`, host.Failed).Error.Message, "cannot be read")

	// Nobody has to settle a read that failed.
	f.wantRows(f.approve(f.run(`read_resource("gated", "doc://absent")`, host.AwaitingApproval), host.Failed), "failed")
}

func TestAnErrorSaysWhatTheServerAsked(t *testing.T) {
	const token = "Zq81kLm29Xv7Rt55Yw03Pn64"
	f := start(t, "    headers: {X-Token: "+token+"}")
	const asking = `{"resultType": "input_required", "inputRequests": {
    "a": {"method": "elicitation/create", "params": {"message": "Which account?"}},
    "b": {"method": "sampling/createMessage", "params": {"messages": []}}}}`
	report := f.run(`reply({"result": `+asking+`})`, host.Failed)
	contains(t, report.Error.Message, `"Which account?", a model's reply`, "tell the user")

	report = f.approve(f.run(`send({"to": "a", "result": `+asking+`})`, host.AwaitingApproval), host.AwaitingResolution)
	contains(t, report.Action.Rows[0].Note, "Which account?")

	long := strings.Replace(asking, `"Which account?"`, `"x" * 480 + "`+token[:12]+`" + "`+token[12:]+`"`, 1)
	if message := f.run(`reply({"result": `+long+`})`, host.Failed).Error.Message; strings.Contains(message, token[:16]) {
		t.Errorf("a part of the token is in: %s", message)
	}

	server := mcp.NewServer(&mcp.Implementation{Name: "shop"}, nil)
	server.AddTool(&mcp.Tool{Name: "orders", InputSchema: map[string]any{"type": "object"}},
		func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			page := &mcp.ElicitParams{Mode: "url", Message: "Link your shop", URL: "https://shop.example/link", ElicitationID: "1"}
			return nil, mcp.URLElicitationRequiredError([]*mcp.ElicitParams{page})
		})
	f.restart(fmt.Sprintf("  shop: {url: %s, allow_addresses: *lo, tools: {orders: {class: read_only}}}", listen(t, streamable(server).ServeHTTP)))
	contains(t, f.run(`call_tool("mcp:shop:orders")`, host.Failed).Error.Message, `"Link your shop" at "https://shop.example/link"`)
}
