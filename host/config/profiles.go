package config

import (
	"reflect"
)

// LimitsOf returns the limits of a profile. The empty name, or one that is gone, gives the config's own.
func (c Config) LimitsOf(profile string) Limits {
	return c.Limits.merged(c.Profiles[profile], func(_, other int64) bool { return other != 0 })
}

// HighestLimits returns the highest value that each limit has in any profile.
func (c Config) HighestLimits() Limits {
	highest := c.Limits
	for _, profile := range c.Profiles {
		highest = highest.merged(profile, func(own, other int64) bool { return other > own })
	}
	return highest
}

// merged returns l with each limit of other for which prefersOther reports true.
func (l Limits) merged(other Limits, prefersOther func(own, other int64) bool) Limits {
	for field, value := range reflect.ValueOf(other).Fields() {
		own := l.field(field)
		if prefersOther(own.Int(), value.Int()) {
			own.Set(value)
		}
	}
	return l
}

func (c Config) checkProfiles() error {
	err := checkEach("profiles", c.Profiles, c.checkProfile)
	if err != nil || c.Serve.OIDC == nil {
		return err
	}
	return checkEach("serve.oidc.profiles", c.Serve.OIDC.Profiles, c.checkProfileName)
}

func (c Config) checkProfile(at string, profile Limits) error {
	if profile.ConcurrentRuns != 0 || profile.QueuedRuns != 0 {
		return c.origin.errorf(at,
			"concurrent_runs and queued_runs are a whole host's; set them under limits, and runs_per_identity here")
	}
	return profile.fill(c.origin, at) // this fills a copy, and is wanted only for its checks
}

func (c Config) checkProfileName(at, name string) error {
	_, isListed := c.Profiles[name]
	if isListed || name == "" {
		return nil
	}
	return c.origin.unknown(at, "profile", name, sortedKeys(c.Profiles))
}
