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
        host-internals:
          files: ["**/host/internal/**", "**/host/config/**", "**/host/display/**", "!$test"]
          deny:
            - {pkg: "github.com/drawbridge/drawbridge/host$", desc: the host is above its parts}
            - {pkg: github.com/drawbridge/drawbridge/host/httpserver, desc: the servers are above the host}
            - {pkg: github.com/drawbridge/drawbridge/host/inbox, desc: the servers are above the host}
            - {pkg: github.com/drawbridge/drawbridge/host/mcpserver, desc: the servers are above the host}
        run:
          files: ["**/host/internal/run/**"]
          deny:
            - {pkg: github.com/drawbridge/drawbridge, desc: the state machine is pure}
        servers:
          files: ["**/host/httpserver/**", "**/host/inbox/**", "**/host/mcpserver/**", "!$test"]
          deny:
            - {pkg: github.com/drawbridge/drawbridge/host/internal/engine, desc: a server acts through a Session}
            - {pkg: github.com/drawbridge/drawbridge/host/internal/store, desc: a server acts through a Session}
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
