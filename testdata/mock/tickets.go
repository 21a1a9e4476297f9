package mock

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// A Ticket is one record of [Tickets].
type Ticket struct {
	ID     int    `json:"id"`
	Title  string `json:"title,omitempty"`
	Status string `json:"status,omitempty"`
}

// Tickets is a help desk's MCP server. It has list_tickets, get_ticket, get_user, update_ticket and delete_ticket.
// It is safe for concurrent use.
type Tickets struct {
	// URL is its address on loopback.
	URL string

	mu  sync.Mutex
	all []Ticket // a ticket's id is its index, plus one
}

// ServeTickets serves so many open tickets, until the test ends.
func ServeTickets(t testing.TB, count int) *Tickets {
	desk := &Tickets{}
	for id := 1; id <= count; id++ {
		desk.all = append(desk.all, Ticket{ID: id, Title: fmt.Sprint("Trouble ", id), Status: "open"})
	}
	server := mcp.NewServer(&mcp.Implementation{Name: "desk"}, nil)
	readOnly := &mcp.ToolAnnotations{ReadOnlyHint: true}
	mcp.AddTool(server, &mcp.Tool{Name: "list_tickets", Annotations: readOnly}, desk.list)
	mcp.AddTool(server, &mcp.Tool{Name: "get_ticket", Annotations: readOnly}, desk.get)
	mcp.AddTool(server, &mcp.Tool{Name: "get_user", Annotations: readOnly}, getUser)
	mcp.AddTool(server, &mcp.Tool{Name: "update_ticket"}, desk.update)
	mcp.AddTool(server, &mcp.Tool{Name: "delete_ticket"}, desk.remove)

	options := &mcp.StreamableHTTPOptions{Stateless: true, JSONResponse: true}
	listener := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, options))
	t.Cleanup(listener.Close)
	desk.URL = listener.URL
	return desk
}

// Status returns that of a ticket.
func (d *Tickets) Status(id int) string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.all[id-1].Status
}

// SetStatus changes a ticket, as someone else might.
func (d *Tickets) SetStatus(id int, status string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.all[id-1].Status = status
}

func (d *Tickets) list(context.Context, *mcp.CallToolRequest, struct{}) (*mcp.CallToolResult, any, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return nil, map[string]any{"tickets": append([]Ticket{}, d.all...)}, nil
}

func (d *Tickets) get(_ context.Context, _ *mcp.CallToolRequest, in Ticket) (*mcp.CallToolResult, any, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if in.ID < 1 || in.ID > len(d.all) {
		return nil, nil, fmt.Errorf("there is no ticket %d", in.ID)
	}
	return nil, d.all[in.ID-1], nil
}

func getUser(_ context.Context, _ *mcp.CallToolRequest, in Ticket) (*mcp.CallToolResult, any, error) {
	return nil, map[string]any{"id": in.ID, "name": "Spammer", "status": "banned"}, nil
}

func (d *Tickets) update(ctx context.Context, r *mcp.CallToolRequest, in Ticket) (*mcp.CallToolResult, any, error) {
	if _, _, err := d.get(ctx, r, in); err != nil {
		return nil, nil, err
	}
	d.SetStatus(in.ID, in.Status)
	return d.get(ctx, r, in)
}

func (d *Tickets) remove(ctx context.Context, r *mcp.CallToolRequest, in Ticket) (*mcp.CallToolResult, any, error) {
	return d.update(ctx, r, Ticket{ID: in.ID, Status: "deleted"})
}
