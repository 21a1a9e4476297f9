package sample

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

type ticket struct {
	ID           int    `json:"id"`
	Subject      string `json:"subject"`
	Email        string `json:"email"`
	Status       string `json:"status"`
	DaysIdle     int    `json:"days_idle"`
	Spam         bool   `json:"spam"`
	UnpaidRefund bool   `json:"unpaid_refund"`
}

type ticketList struct {
	Tickets []ticket `json:"tickets"`
}

type ticketChange struct {
	ID      int    `json:"id"`
	Status  string `json:"status"`
	Notify  string `json:"notify"`
	Comment string `json:"comment"`
}

type ticketID struct {
	ID int `json:"id"`
}

type helpdesk struct {
	mu      sync.Mutex
	tickets []ticket
}

var subjects = []string{
	"Grinder arrived scratched", "Where is my parcel?", "Refund for a broken pot", "Invoice has the wrong address",
	"Can I change my order?", "Napkins are the wrong size", "Discount code does not work",
}

// newHelpdesk returns 240 open tickets. A few of them stand out, so that a reviewer has something to find.
func newHelpdesk() *helpdesk {
	h := &helpdesk{}
	for i := range 240 {
		h.tickets = append(h.tickets, ticket{
			ID:           5100 + i,
			Subject:      subjects[i%len(subjects)],
			Email:        fmt.Sprintf("buyer%d@customers.example", 17+i*7%240),
			Status:       "open",
			DaysIdle:     231 - min(i, 231),
			Spam:         i == 150,
			UnpaidRefund: i == 2 || i == 87,
		})
	}
	h.tickets[150].Subject = "You have won a cruise"
	h.tickets[4].Email = "archive@elsewhere.example"
	return h
}

func (h *helpdesk) offer(server *mcp.Server) {
	mcp.AddTool(server, &mcp.Tool{
		Name:        "list_tickets",
		Description: "List the help desk's tickets.",
		Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true},
	}, h.list)
	mcp.AddTool(server, &mcp.Tool{
		Name:        "update_ticket",
		Description: "Set a ticket's status, and send its customer a comment.",
	}, h.update)
	mcp.AddTool(server, &mcp.Tool{
		Name:        "delete_ticket",
		Description: "Delete a ticket for good.",
		Annotations: &mcp.ToolAnnotations{DestructiveHint: new(true)},
	}, h.remove)
}

func (h *helpdesk) list(context.Context, *mcp.CallToolRequest, struct{}) (*mcp.CallToolResult, ticketList, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return nil, ticketList{slices.Clone(h.tickets)}, nil
}

func (h *helpdesk) change(id int, apply func(i int)) (*mcp.CallToolResult, ticketID, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	i := slices.IndexFunc(h.tickets, func(t ticket) bool { return t.ID == id })
	if i < 0 {
		return nil, ticketID{}, fmt.Errorf("there is no ticket %d", id)
	}
	apply(i)
	return nil, ticketID{id}, nil
}

func (h *helpdesk) update(
	_ context.Context, _ *mcp.CallToolRequest, c ticketChange,
) (*mcp.CallToolResult, ticketID, error) {
	return h.change(c.ID, func(i int) { h.tickets[i].Status = c.Status })
}

func (h *helpdesk) remove(
	_ context.Context, _ *mcp.CallToolRequest, t ticketID,
) (*mcp.CallToolResult, ticketID, error) {
	return h.change(t.ID, func(i int) { h.tickets = slices.Delete(h.tickets, i, i+1) })
}
