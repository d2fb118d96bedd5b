version: "2"
run:
  build-tags: [extra]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [osbproxy]
linters:
  default: standard
  enable: [bodyclose, copyloopvar, depguard, errorlint, misspell, nolintlint, revive, unconvert, unparam, usestdlibvars]
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
    depguard:
      # Imports run one way: cmd → api → broker → store → internal/*.
      rules:
        api:
          files: ["**/api/*.go"]
          deny:
            - {pkg: osbproxy/store, desc: api goes through broker}
            - {pkg: osbproxy/internal/upstream, desc: api goes through broker}
            - {pkg: github.com/jackc/pgx, desc: SQL belongs in store}
            - {pkg: database/sql, desc: SQL belongs in store}
        broker:
          files: ["**/broker/*.go"]
          deny:
            - {pkg: osbproxy/api, desc: api imports broker}
            - {pkg: github.com/go-chi/chi, desc: serving HTTP belongs in api}
            - {pkg: github.com/jackc/pgx, desc: SQL belongs in store}
            - {pkg: database/sql, desc: SQL belongs in store}
        store:
          files: ["**/store/*.go", "**/migrations/*.go"]
          deny:
            - {pkg: osbproxy/api, desc: api and broker import store}
            - {pkg: osbproxy/broker, desc: api and broker import store}
            - {pkg: osbproxy/internal/upstream, desc: store calls nobody}
        internal:
          files: ["**/internal/**/*.go"]
          deny:
            - {pkg: osbproxy/api, desc: internal packages are the bottom layer}
            - {pkg: osbproxy/broker, desc: internal packages are the bottom layer}
            - {pkg: osbproxy/store, desc: internal packages are the bottom layer}
        pure:
          files: ["**/internal/params/*.go", "**/internal/selector/*.go", "**/internal/jsonval/*.go", "!$test"]
          deny:
            - {pkg: net/http, desc: this package does no I/O}
            - {pkg: os$, desc: this package does no I/O}
        integration:
          files: ["**/integration/**/*.go"]
          deny:
            - {pkg: osbproxy/api, desc: integration tests drive the built binary}
            - {pkg: osbproxy/broker, desc: integration tests drive the built binary}
