package settings

import (
	"maps"
	"net/url"
	"slices"

	"github.com/drawbridge/drawbridge/bridge"
	"github.com/drawbridge/drawbridge/bridge/source"
	"github.com/drawbridge/drawbridge/bridge/tool"
	"github.com/drawbridge/drawbridge/bridge/web"
	"github.com/drawbridge/drawbridge/host/config"
)

// openAPI mounts a service. A description in a file is the owner's own, and one at a URL has its tools pinned.
func (b builder) openAPI(name string, service config.OpenAPI) bridge.Mount {
	path := "openapi." + name
	destination := b.resolved.Destinations[path]
	withoutRules := service
	withoutRules.Rules = tool.Rules{}
	mount := bridge.Mount{
		Kind:         "http",
		Name:         name,
		Rules:        service.Rules,
		Declared:     !service.HasSpecURL(),
		StartTimeout: service.StartTimeout,
		Destination:  destination,
		Connection:   b.connection(withoutRules, destination),
	}

	described := source.OpenAPIConfig{
		Name:     name,
		URL:      service.URL,
		Headers:  slices.Collect(maps.Keys(service.Headers)),
		MaxReply: b.maxResult,
	}
	if service.HasSpecURL() {
		described.SpecURL, described.Client = b.specClient(path, service)
	} else {
		described.File = service.Spec
	}
	open := source.OpenAPI(described)
	return b.withAccess(mount, path, service.URL, service.Access, open)
}

// specClient returns the address of a service's description, and the client that fetches it. The owner's credentials
// go only to the service's own origin.
func (b builder) specClient(path string, service config.OpenAPI) (address string, _ *web.Client) {
	if _, err := web.SameOrigin(service.URL, service.Spec); err == nil {
		return withUserOf(service.URL, service.Spec), b.client(path, service.Access)
	}
	anonymous := config.Access{AllowAddresses: service.AllowAddresses}
	if tls := service.TLS; tls != nil {
		anonymous.TLS = &web.TLS{CA: tls.CA, Authorities: tls.Authorities}
	}
	return service.Spec, web.New(webOptions(path, anonymous))
}

// withUserOf gives an address that has no user and password those of another.
func withUserOf(other, address string) string {
	from, fromErr := url.Parse(other)
	to, toErr := url.Parse(address)
	if fromErr != nil || toErr != nil || to.User != nil {
		return address
	}
	to.User = from.User
	return to.String()
}
