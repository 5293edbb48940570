version: "2"

run:
  timeout: 20m

linters:
  default: standard
  enable:
  - bodyclose
  - copyloopvar
  - depguard
  - errorlint
  - forbidigo
  - gocritic
  - gosec
  - misspell
  - modernize
  - noctx
  - nolintlint
  - revive
  - testifylint
  - thelper
  - unconvert
  - unparam
  - usetesting
  settings:
    # Imports go one way: cmd → hub → spoke → api, and cmd → providers → api.
    depguard:
      rules:
        api:
          files: ["${base-path}/api/**"]
          deny:
          - {pkg: tideway.dev/tideway/hub, desc: api imports nothing of Tideway}
          - {pkg: tideway.dev/tideway/spoke, desc: api imports nothing of Tideway}
          - {pkg: tideway.dev/tideway/providers, desc: api imports nothing of Tideway}
          - {pkg: tideway.dev/tideway/internal, desc: api imports nothing of Tideway}
        internal:
          files: ["${base-path}/internal/**"]
          deny:
          - {pkg: tideway.dev/tideway/hub, desc: internal is below every layer}
          - {pkg: tideway.dev/tideway/spoke, desc: internal is below every layer}
          - {pkg: tideway.dev/tideway/providers, desc: internal is below every layer}
        spoke:
          files: ["${base-path}/spoke/**"]
          deny:
          - {pkg: tideway.dev/tideway/hub, desc: the hub imports spoke}
          - {pkg: tideway.dev/tideway/providers, desc: only cmd imports providers}
        providers:
          files: ["${base-path}/providers/**"]
          deny:
          - {pkg: tideway.dev/tideway/hub, desc: providers import only api}
          - {pkg: tideway.dev/tideway/spoke, desc: providers import only api}
        hub:
          files: ["${base-path}/hub/**"]
          deny:
          - {pkg: tideway.dev/tideway/providers, desc: only cmd imports providers}
        checker:
          files: ["${base-path}/test/chaos/check/**"]
          deny:
          - {pkg: tideway.dev/tideway, desc: the checker shares no code with the mirror}
        product:
          files: ["!$test", "!${base-path}/test/**"]
          deny:
          - {pkg: tideway.dev/tideway/test, desc: the product has no test hooks}
        programs:
          files: ["!$test", "!${base-path}/test/**", "!${base-path}/hub/delivery/cue/process.go"]
          deny:
          - {pkg: os/exec, desc: the hub runs no program but itself}
    forbidigo:
      forbid:
      - {pattern: '\b[tbf]\.Skip(f|Now)?$', msg: 'only fleet.Require skips a test, and in CI it fails instead'}
    errcheck:
      exclude-functions: [os.Remove, os.RemoveAll]
  exclusions:
    presets: [comments, std-error-handling]
    rules:
    # The harness exists to run programs and read files that the tests name.
    - path: ^test/
      linters: [gosec]
      text: "G(204|304|70\\d)"
    # These are names of conditions and Secrets.
    - path: ^(api|providers/clusterapi)/
      linters: [gosec]
      text: G101
    # People's kustomizations still have the deprecated fields.
    - path: ^hub/repo/kustomize/
      linters: [staticcheck]
      text: SA1019

formatters:
  enable: [gofumpt, goimports]
  settings:
    goimports:
      local-prefixes: [tideway.dev/tideway]
