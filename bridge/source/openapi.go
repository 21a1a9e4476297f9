package source

import (
	"github.com/drawbridge/drawbridge/bridge/internal/openapi"
	"github.com/drawbridge/drawbridge/bridge/tool"
	"github.com/drawbridge/drawbridge/bridge/web"
)

// OpenAPIConfig says where a service and its OpenAPI description are.
type OpenAPIConfig = openapi.Config

// OpenAPI returns a function that makes the source for one account of a service, with a tool for each operation. That
// function is cheap, and all its sources share one reading of the description.
func OpenAPI(config OpenAPIConfig) (open func(*web.Client) tool.Source) {
	service := openapi.New(config)
	return func(client *web.Client) tool.Source { return service.Open(client) }
}
