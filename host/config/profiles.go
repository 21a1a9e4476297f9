package config

import (
	"maps"
	"reflect"
	"slices"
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

func (l Limits) merged(other Limits, take func(own, other int64) bool) Limits {
	for field, value := range reflect.ValueOf(other).Fields() {
		if own := reflect.ValueOf(&l).Elem().FieldByIndex(field.Index); take(own.Int(), value.Int()) {
			own.Set(value)
		}
	}
	return l
}

func (c Config) checkProfiles() error {
	err := checkEach("profiles", c.Profiles, func(at string, profile Limits) error {
		if profile.ConcurrentRuns != 0 || profile.QueuedRuns != 0 {
			return c.origin.errorf(at, "concurrent_runs and queued_runs are a whole host's; set them under limits, and runs_per_identity here")
		}
		return profile.fill(c.origin, at)
	})
	if err != nil || c.Serve.OIDC == nil {
		return err
	}
	return checkEach("serve.oidc.profiles", c.Serve.OIDC.Profiles, c.checkProfileName)
}

func (c Config) checkProfileName(at, name string) error {
	if _, known := c.Profiles[name]; !known && name != "" {
		return c.origin.errorf(at, "%s", unknown("profile", name, slices.Sorted(maps.Keys(c.Profiles))))
	}
	return nil
}
