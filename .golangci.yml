version: "2"

linters:
  default: standard
  enable: [bodyclose, depguard, errorlint, gocritic, misspell, nolintlint, revive, rowserrcheck, unconvert, unparam]
  settings:
    misspell:
      ignore-rules: [cancelled]
    errcheck:
      exclude-functions:
        - (*database/sql.Tx).Rollback
        - crypto/rand.Read
    gocritic:
      disabled-checks: [appendAssign, ifElseChain]
    # Imports point down.
    depguard:
      rules:
        guest-and-actions:
          files: ["**/guest/**", "**/actions/**"]
          deny:
            - {pkg: github.com/drawbridge/drawbridge, desc: these import nothing of ours}
        sandbox:
          files: ["**/sandbox/**"]
          deny:
            - {pkg: github.com/drawbridge/drawbridge/actions, desc: the sandbox knows nothing of approval}
            - {pkg: github.com/drawbridge/drawbridge/bridge, desc: the sandbox knows nothing of tools}
            - {pkg: github.com/drawbridge/drawbridge/host, desc: the host is above}
        bridge:
          files: ["**/bridge/**"]
          deny:
            - {pkg: github.com/drawbridge/drawbridge/guest, desc: the bridge knows nothing of scripts}
            - {pkg: github.com/drawbridge/drawbridge/sandbox, desc: the bridge knows nothing of scripts}
            - {pkg: github.com/drawbridge/drawbridge/host, desc: the host is above}
        # Inside host, each layer lists the packages of host that it may import. docs/architecture.md has the layers.
        host-1-base:
          list-mode: lax
          files:
            - "**/host/config/*.go"
            - "**/host/display/*.go"
            - "**/host/internal/run/*.go"
            - "**/host/internal/journal/*.go"
            - "**/host/internal/secrets/*.go"
            - "**/host/internal/oauth/*.go"
            - "**/host/internal/words/*.go"
            - "**/host/internal/checkpoint/*.go"
            - "!$test"
          deny:
            - {pkg: github.com/drawbridge/drawbridge/host, desc: that is not in a lower layer}
        host-2-state:
          list-mode: lax
          files:
            - "**/host/internal/store/*.go"
            - "**/host/internal/observe/*.go"
            - "!$test"
          allow:
            - github.com/drawbridge/drawbridge/host/config
            - github.com/drawbridge/drawbridge/host/internal/run$
            - github.com/drawbridge/drawbridge/host/internal/words
          deny:
            - {pkg: github.com/drawbridge/drawbridge/host, desc: that is not in a lower layer}
        host-3-vocabulary:
          list-mode: lax
          files:
            - "**/host/internal/api/*.go"
            - "**/host/internal/notify/*.go"
            - "**/host/internal/report/*.go"
            - "**/host/internal/effect/*.go"
            - "**/host/internal/accounts/*.go"
            - "!$test"
          allow:
            - github.com/drawbridge/drawbridge/host/internal/checkpoint
            - github.com/drawbridge/drawbridge/host/internal/oauth
            - github.com/drawbridge/drawbridge/host/internal/secrets
            - github.com/drawbridge/drawbridge/host/config
            - github.com/drawbridge/drawbridge/host/display
            - github.com/drawbridge/drawbridge/host/internal/api
            - github.com/drawbridge/drawbridge/host/internal/run$
            - github.com/drawbridge/drawbridge/host/internal/store
          deny:
            - {pkg: github.com/drawbridge/drawbridge/host, desc: that is not in a lower layer}
        host-4-auth:
          list-mode: lax
          files:
            - "**/host/internal/auth/*.go"
            - "!$test"
          allow:
            - github.com/drawbridge/drawbridge/host/config
            - github.com/drawbridge/drawbridge/host/internal/api
            - github.com/drawbridge/drawbridge/host/internal/store
          deny:
            - {pkg: github.com/drawbridge/drawbridge/host, desc: that is not in a lower layer}
        host-5-settings:
          list-mode: lax
          files:
            - "**/host/internal/settings/*.go"
            - "!$test"
          allow:
            - github.com/drawbridge/drawbridge/host/config
            - github.com/drawbridge/drawbridge/host/internal/api
            - github.com/drawbridge/drawbridge/host/internal/auth
            - github.com/drawbridge/drawbridge/host/internal/effect
            - github.com/drawbridge/drawbridge/host/internal/accounts
            - github.com/drawbridge/drawbridge/host/internal/notify
            - github.com/drawbridge/drawbridge/host/internal/oauth
            - github.com/drawbridge/drawbridge/host/internal/observe
            - github.com/drawbridge/drawbridge/host/internal/secrets
            - github.com/drawbridge/drawbridge/host/internal/store
          deny:
            - {pkg: github.com/drawbridge/drawbridge/host, desc: that is not in a lower layer}
        host-6-engine:
          list-mode: lax
          files:
            - "**/host/internal/engine/*.go"
            - "!$test"
          allow:
            - github.com/drawbridge/drawbridge/host/config
            - github.com/drawbridge/drawbridge/host/internal/api
            - github.com/drawbridge/drawbridge/host/internal/auth
            - github.com/drawbridge/drawbridge/host/internal/journal
            - github.com/drawbridge/drawbridge/host/internal/observe
            - github.com/drawbridge/drawbridge/host/internal/run$
            - github.com/drawbridge/drawbridge/host/internal/settings
            - github.com/drawbridge/drawbridge/host/internal/effect
            - github.com/drawbridge/drawbridge/host/internal/store
          deny:
            - {pkg: github.com/drawbridge/drawbridge/host, desc: that is not in a lower layer}
        host-7-services:
          files: ["**/host/internal/**", "!$test"]
          deny:
            - {pkg: "github.com/drawbridge/drawbridge/host$", desc: the facade is above its parts}
            - {pkg: github.com/drawbridge/drawbridge/host/httpserver, desc: the servers are above the facade}
            - {pkg: github.com/drawbridge/drawbridge/host/inbox, desc: the servers are above the facade}
            - {pkg: github.com/drawbridge/drawbridge/host/mcpserver, desc: the servers are above the facade}
        host-8-facade:
          files: ["**/host/*.go", "!$test"]
          deny:
            - {pkg: github.com/drawbridge/drawbridge/host/httpserver, desc: the servers are above the facade}
            - {pkg: github.com/drawbridge/drawbridge/host/inbox, desc: the servers are above the facade}
            - {pkg: github.com/drawbridge/drawbridge/host/mcpserver, desc: the servers are above the facade}
        host-9-servers:
          files: ["**/host/httpserver/**", "**/host/inbox/**", "**/host/mcpserver/**", "!$test"]
          deny:
            - {pkg: github.com/drawbridge/drawbridge/host/internal/engine, desc: a server acts through a session or a service}
  exclusions:
    presets: [std-error-handling]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/drawbridge/drawbridge]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
