package config_test

import (
	"testing"

	"github.com/drawbridge/drawbridge/host/config"
)

func TestTheDeploymentsConfigLoads(t *testing.T) {
	cfg, err := config.Load("../../deploy/config/drawbridge.yaml")
	if err != nil || !cfg.OnPostgres() || cfg.Serve.URL == "" {
		t.Fatalf("the state is %q and the address %q: %v", cfg.State, cfg.Serve.URL, err)
	}
}
