package config

import (
	"cmp"
	"net/netip"
	"time"
)

// Off is the value of [Review.Listen] that serves no pages beside stdio.
const Off = "off"

// Review is how people are asked to decide.
type Review struct {
	// Listen is the loopback address of the pages that a host serves beside stdio, or [Off].
	// Empty means a port that follows from the state's path.
	Listen string `yaml:"listen,omitempty"`
	// Session is how long a browser stays signed in. Zero means 12 hours with OIDC, and otherwise 7 days.
	Session time.Duration `yaml:"session,omitempty"`
	// Elicitation lets the person at a stdio client decide in that client's own prompt.
	Elicitation bool `yaml:"elicitation,omitempty"`
	// Notify names those who are told of new and expiring actions.
	Notify map[string]Recipient `yaml:"notify,omitempty"`
	// Remind is how long before its expiry a pending action is announced again. Zero means an hour.
	Remind time.Duration `yaml:"remind,omitempty"`
}

// A Recipient is a Webhook, whose requests are signed with Secret, or a Slack incoming webhook.
type Recipient struct {
	Webhook string `yaml:"webhook,omitempty"`
	Secret  string `yaml:"secret,omitempty"`
	Slack   string `yaml:"slack,omitempty"`
	// Tenants are those whose actions it is told of. Nil means all.
	Tenants []string `yaml:"tenants,omitempty"`
	Access  `yaml:",inline"`
}

func (c *Config) fillReview() {
	r := &c.Review
	if c.Serve.OIDC != nil {
		r.Session = cmp.Or(r.Session, 12*time.Hour)
	}
	r.Session, r.Remind = cmp.Or(r.Session, 7*24*time.Hour), cmp.Or(r.Remind, time.Hour)
}

func (c Config) checkReview() error {
	r := c.Review
	if address, err := netip.ParseAddrPort(r.Listen); r.Listen != "" && r.Listen != Off && (err != nil || !address.Addr().IsLoopback()) {
		return c.origin.errorf("review.listen", "must be off, or a loopback address such as 127.0.0.1:8601; to reach other machines, use serve --http")
	}
	return checkEach("review.notify", r.Notify, func(at string, to Recipient) error {
		switch {
		case (to.Webhook == "") == (to.Slack == ""):
			return c.origin.errorf(at, "give either webhook or slack")
		case (to.Webhook == "") != (to.Secret == ""):
			return c.origin.errorf(at, "a webhook needs a secret to sign with, and slack takes none")
		}
		for _, tenant := range to.Tenants {
			if err := c.checkTenant(at+".tenants", tenant); err != nil {
				return err
			}
		}
		return c.checkAccess(at, to.Access)
	})
}

func (r *resolver) recipient(e *expansion, to Recipient) Recipient {
	if to.Access = e.access(to.Access); to.Slack != "" {
		to.Slack = e.url("slack", to.Slack)
		e.secrets = append(e.secrets, to.Slack) // the address is the credential
	} else {
		to.Webhook, to.Secret = e.url("webhook", to.Webhook), e.expand("secret", "secret", to.Secret)
	}
	return to
}
