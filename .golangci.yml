version: "2"

run:
  timeout: 10m

formatters:
  enable: [gofmt]

linters:
  # On top of errcheck, govet, ineffassign, staticcheck and unused.
  enable: [depguard, errorlint, gocheckcompilerdirectives, misspell, nolintlint, revive, unconvert]

  exclusions:
    presets: [std-error-handling]

  settings:
    revive:
      rules:
        - name: package-comments
        - name: context-as-argument
          arguments: [{ allowTypesBefore: "*testing.T,testing.TB" }]
        - name: indent-error-flow
        - name: receiver-naming
        - name: var-naming

    # server/test/layers checks the layers. These rules concern direct imports only.
    depguard:
      rules:
        browser:
          files: ["${base-path}/wasm/**", "!$test"]
          deny:
            - { pkg: net/http, desc: it adds megabytes to the WASM }
        resolvers:
          files: ["${base-path}/graph/**", "!$test"]
          deny:
            - { pkg: github.com/jackc/pgx, desc: SQL belongs to the package that owns the table }
