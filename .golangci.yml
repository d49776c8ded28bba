version: "2"
run:
  allow-parallel-runners: true
linters:
  default: standard
  enable:
    - bodyclose
    - depguard
    - errorlint
    - exhaustive
    - gocritic
    - misspell
    - nilerr
    - revive
    - rowserrcheck
    - sqlclosecheck
    - unconvert
    - unparam
    - usestdlibvars
  settings:
    exhaustive:
      default-signifies-exhaustive: true
    depguard:
      rules:
        models:
          files: ["**/models/**", "!$test"]
          deny:
            - { pkg: github.com/labstack/echo, desc: models know nothing of the web }
            - { pkg: github.com/a-h/templ, desc: models know nothing of the web }
            - { pkg: payonce/web, desc: imports run downward }
            - { pkg: payonce/handlers, desc: imports run downward }
            - { pkg: payonce/views, desc: imports run downward }
        handlers:
          files: ["**/handlers/**", "**/views/**", "!$test"]
          deny:
            - { pkg: gorm.io, desc: queries belong in models }
            - { pkg: database/sql, desc: queries belong in models }
            - { pkg: payonce/web, desc: imports run downward }
        views:
          files: ["**/views/**", "!$test"]
          deny:
            - { pkg: payonce/handlers, desc: imports run downward }
  exclusions:
    presets: [std-error-handling]
    rules:
      # The OpenAPI document names each schema after its type, so those names must differ across packages.
      - { linters: [revive], text: "(View|Request) by other packages, and that stutters" }
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [payonce]
