package settings

import (
	"github.com/drawbridge/drawbridge/bridge"
	"github.com/drawbridge/drawbridge/bridge/tool"
	"github.com/drawbridge/drawbridge/bridge/web"
	"github.com/drawbridge/drawbridge/host/config"
)

// withAccess gives a mount its source. open is called once for each account that someone uses, with its client.
func (b builder) withAccess(
	mount bridge.Mount, path, url string, access config.Access, open func(*web.Client) tool.Source,
) bridge.Mount {
	mount.Source = open(b.client(path, access))
	return mount
}
