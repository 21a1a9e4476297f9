package settings

import (
	"errors"

	"github.com/drawbridge/drawbridge/bridge"
	"github.com/drawbridge/drawbridge/bridge/source"
	"github.com/drawbridge/drawbridge/bridge/tool"
	"github.com/drawbridge/drawbridge/bridge/web"
	"github.com/drawbridge/drawbridge/host/config"
)

func (b builder) openAPI(name string, service config.OpenAPI) bridge.Mount {
	path := "openapi." + name
	mount := bridge.Mount{Kind: "http", Name: name, Rules: service.Rules, Destination: b.resolved.Destinations[path]}
	open := func(*web.Client) tool.Source { return source.Closed(errors.New("not built yet")) }
	return b.withAccess(mount, path, service.URL, service.Access, open)
}
