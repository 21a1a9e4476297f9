// Package sample is the demo's MCP server, a small shop held in memory, and two scripts for it. Its tools may be
// called concurrently, and change nothing outside the process.
package sample

import (
	"context"
	_ "embed"
	"fmt"
	"slices"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// Script refunds the shipping on late orders.
//
//go:embed refunds.py
var Script string

// Cleanup closes 200 stale tickets, and deletes one.
//
//go:embed cleanup.py
var Cleanup string

type order struct {
	ID            int    `json:"id"`
	Email         string `json:"email"`
	Item          string `json:"title"`
	Status        string `json:"status"`
	DaysLate      int    `json:"days_late"`
	ShippingCents int    `json:"shipping_cents"`
	RefundedCents int    `json:"refunded_cents"`
}

type orderList struct {
	Orders []order `json:"orders"`
}

type refund struct {
	OrderID int `json:"order_id"`
	Cents   int `json:"cents"`
}

type orderChange struct {
	ID     int    `json:"id"`
	Status string `json:"status"`
}

type email struct {
	To   string `json:"to"`
	Body string `json:"body"`
}

type receipt struct {
	ID string `json:"id"`
}

type shop struct {
	mu      sync.Mutex
	orders  []order
	refunds []refund
	outbox  []email
}

// Server returns a new shop's server.
func Server() *mcp.Server {
	s := &shop{orders: []order{
		{ID: 1041, Email: "office@bakery.example", Item: "Proofing baskets, set of 6", ShippingCents: 590},
		{ID: 1042, Email: "orders@cafe.example", Item: "Burr grinder", DaysLate: 6, ShippingCents: 1290},
		{ID: 1043, Email: "kitchen@school.example", Item: "Stock pot, 20 l", DaysLate: 1, ShippingCents: 1890},
		{ID: 1044, Email: "buying@hotel.example", Item: "Linen napkins, 48", DaysLate: 9, ShippingCents: 790},
		{ID: 1045, Email: "hello@deli.example", Item: "Bread knife", ShippingCents: 490},
	}}
	for i := range s.orders {
		s.orders[i].Status = "delivered"
	}
	server := mcp.NewServer(&mcp.Implementation{Name: "shop", Version: "1"}, nil)
	mcp.AddTool(server, &mcp.Tool{
		Name:        "list_orders",
		Description: "List this week's orders.",
		Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true},
	}, s.list)
	mcp.AddTool(server, &mcp.Tool{
		Name:        "refund",
		Description: "Refund part of an order's shipping.",
	}, s.refund)
	mcp.AddTool(server, &mcp.Tool{
		Name:        "send_email",
		Description: "Put an email to a customer in the shop's outbox.",
	}, s.send)
	mcp.AddTool(server, &mcp.Tool{
		Name:        "update_order",
		Description: "Set an order's status.",
	}, s.update)
	newHelpdesk().offer(server)
	return server
}

func (s *shop) list(context.Context, *mcp.CallToolRequest, struct{}) (*mcp.CallToolResult, orderList, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return nil, orderList{slices.Clone(s.orders)}, nil
}

func (s *shop) refund(_ context.Context, _ *mcp.CallToolRequest, r refund) (*mcp.CallToolResult, receipt, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	i := slices.IndexFunc(s.orders, func(o order) bool { return o.ID == r.OrderID })
	if i < 0 || r.Cents < 1 || r.Cents > s.orders[i].ShippingCents-s.orders[i].RefundedCents {
		return nil, receipt{}, fmt.Errorf("order %d has no %d cents to refund", r.OrderID, r.Cents)
	}
	s.orders[i].RefundedCents += r.Cents
	s.refunds = append(s.refunds, r)
	return nil, receipt{fmt.Sprint("RF-", 7300+len(s.refunds))}, nil
}

func (s *shop) update(
	_ context.Context, _ *mcp.CallToolRequest, change orderChange,
) (*mcp.CallToolResult, orderChange, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	i := slices.IndexFunc(s.orders, func(o order) bool { return o.ID == change.ID })
	if i < 0 {
		return nil, orderChange{}, fmt.Errorf("there is no order %d", change.ID)
	}
	s.orders[i].Status = change.Status
	return nil, change, nil
}

func (s *shop) send(_ context.Context, _ *mcp.CallToolRequest, e email) (*mcp.CallToolResult, receipt, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.outbox = append(s.outbox, e)
	return nil, receipt{fmt.Sprint("MSG-", len(s.outbox))}, nil
}
