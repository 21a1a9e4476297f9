package inbox

import (
	"encoding/json"
	"net/url"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/host"
	"github.com/drawbridge/drawbridge/host/internal/accounts"
	"github.com/drawbridge/drawbridge/host/internal/api"
	"github.com/drawbridge/drawbridge/host/internal/oauth"
)

// loginsPerMinute bounds the clients that one identity can have the host register.
const loginsPerMinute = 20

type connectionsPage struct {
	Connections []host.Connection
	// Identity is the one whose accounts these are, or "" if the visitor runs no scripts.
	Identity string
	// IsOthersLink says that the link which led here was made for another identity.
	IsOthersLink bool
	Owner        bool
	// Unrevoked is why the tokens of the sign-in that has just been ended may still be valid.
	Unrevoked string
}

func (v *visit) connections() error { return v.showConnections("", nil) }

func (v *visit) showConnections(unrevoked string, problem error) error {
	list, err := v.host.Connections.List(v.ctx, v.actor)
	if err != nil {
		return err
	}
	if i := slices.IndexFunc(list, func(c host.Connection) bool { return c.Server == v.param("server") }); i > 0 {
		list = slices.Concat(list[i:i+1], list[:i], list[i+1:])
	}

	data := connectionsPage{Connections: list, Owner: v.actor.IsOwner(), Unrevoked: unrevoked}
	if agent, err := v.actor.Agent(); err == nil {
		data.Identity = agent.Name()
	}
	data.IsOthersLink = v.param("for") != "" && v.param("for") != data.Identity
	return v.show(page{Template: "connections", Section: "connections", Title: "Connections", problem: problem}, data)
}

func (v *visit) changeConnection() error {
	if v.param("do") == "sign-out" {
		return v.showConnections(v.host.Connections.End(v.ctx, v.actor, v.r.PostFormValue("server")))
	}
	if !v.rates.Allow("logins "+v.actor.Name(), loginsPerMinute) {
		return actions.Errorf(api.ErrTooMany, "you have begun too many sign-ins; wait a minute")
	}
	address, err := v.host.Connections.Begin(v.ctx, v.actor, v.r.PostFormValue("server"), v.base(), v.cookie)
	if err != nil {
		return v.showConnections("", err)
	}
	// A redirect would count as the form's action, which may lead to no other site.
	v.w.Header().Set("Refresh", "0; url="+address)
	return v.show(page{Template: "leaving", Section: "connections", Title: "Connections"}, address)
}

// finishConnection needs the very sign-in to these pages that began it.
func (v *visit) finishConnection() error {
	connection, err := v.host.Connections.Finish(v.ctx, v.actor, v.r.PathValue("server"), v.cookie, v.r.URL.Query())
	if err != nil {
		return v.showConnections("", err)
	}
	return v.redirect("/connections?" + url.Values{"server": {connection.Server}}.Encode())
}

// clientDocument describes the host to an authorization server. It answers for any name, and so tells of no server.
func (v *visit) clientDocument() error {
	segment := url.PathEscape(v.r.PathValue("server"))
	v.w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(v.w).Encode(struct { // the reader has left if this fails
		ID string `json:"client_id"`
		oauthex.ClientRegistrationMetadata
	}{v.base() + accounts.DocumentPath(segment), oauth.Metadata(v.base() + accounts.CallbackPath(segment))})
	return nil
}
