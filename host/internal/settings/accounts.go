package settings

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/drawbridge/drawbridge/bridge"
	"github.com/drawbridge/drawbridge/bridge/tool"
	"github.com/drawbridge/drawbridge/bridge/web"
	"github.com/drawbridge/drawbridge/host/config"
	"github.com/drawbridge/drawbridge/host/internal/accounts"
	"github.com/drawbridge/drawbridge/host/internal/oauth"
)

// withAccess gives a mount its source, and its accounts if people can sign in to it. open is called once more for each
// account that someone uses.
func (b builder) withAccess(
	mount bridge.Mount, path, url string, access config.Access, open func(*web.Client) tool.Source,
) bridge.Mount {
	client := b.client(path, access)
	if !access.TakesSignIn(url) {
		mount.Source = open(client)
		return mount
	}

	server := &accounts.Server{
		Keeper:     b.keeper,
		Name:       mount.Name,
		OAuth:      oauth.Server{URL: url, Protocol: b.protocolOf(mount.Name), Client: client, Key: path},
		IsRequired: access.OAuth != nil,
		NewSource:  open,
	}
	if access.OAuth != nil {
		server.OAuth.Settings = *access.OAuth
	}
	mount.Source = server.Anonymous()
	mount.Accounts = server
	return mount
}

func (b builder) protocolOf(source string) oauth.Protocol {
	server, isMCP := b.resolved.Servers[source]
	switch {
	case !isMCP:
		return oauth.PlainHTTP
	case server.Transport == config.SSE:
		return oauth.SSE
	}
	return oauth.StreamableHTTP
}

// signInsOf returns the mounts that people can sign in to, by name.
func signInsOf(mounts []bridge.Mount) (servers []*accounts.Server) {
	for _, mount := range mounts {
		if server, ok := mount.Accounts.(*accounts.Server); ok {
			servers = append(servers, server)
		}
	}
	slices.SortFunc(servers, func(a, b *accounts.Server) int { return strings.Compare(a.Name, b.Name) })
	return servers
}

// KeepJWT implements [auth.Directory]. It keeps none unless some server's tokens are got in exchange for it.
func (m *Manager) KeepJWT(ctx context.Context, identity, jwt string, expiresAt time.Time) error {
	if !slices.ContainsFunc(m.Current().SignIns, (*accounts.Server).IsExchanged) {
		return nil
	}
	return m.keeper.KeepJWT(ctx, identity, jwt, expiresAt)
}

// AwaitRenewals waits until no token is being renewed. It is called once the bridge has closed.
func (m *Manager) AwaitRenewals() { m.keeper.Close() }
