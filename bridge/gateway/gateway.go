// Package gateway has the names that a gateway shares with Drawbridge. A gateway stands in front of many MCP
// servers, and its inventory says which of them each user has enabled. Package example is a whole one.
package gateway

// Every request to a gateway names the identity that it is for in these headers, percent-encoded.
const (
	UserHeader   = "Drawbridge-User"
	TenantHeader = "Drawbridge-Tenant"
)
