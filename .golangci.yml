version: "2"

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
    # Inside hub: controller and server → mirror and delivery → repo → policy, shard and internal.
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
        controller:
          files: ["${base-path}/hub/controller/**"]
          deny:
          - {pkg: tideway.dev/tideway/hub/server, desc: only package hub wires controllers and servers together}
          - {pkg: tideway.dev/tideway/hub/controller, desc: what two reconcilers share belongs in a layer below them}
        server:
          files: ["${base-path}/hub/server/**"]
          deny:
          - {pkg: tideway.dev/tideway/hub/controller, desc: only package hub wires controllers and servers together}
        mirror:
          files: ["${base-path}/hub/mirror/**"]
          deny:
          - {pkg: tideway.dev/tideway/hub/controller, desc: the mirror is below the controllers and servers}
          - {pkg: tideway.dev/tideway/hub/server, desc: the mirror is below the controllers and servers}
          - {pkg: tideway.dev/tideway/hub/delivery, desc: the mirror and delivery are independent}
        delivery:
          files: ["${base-path}/hub/delivery/**"]
          deny:
          - {pkg: tideway.dev/tideway/hub/controller, desc: delivery is below the controllers and servers}
          - {pkg: tideway.dev/tideway/hub/server, desc: delivery is below the controllers and servers}
          - {pkg: tideway.dev/tideway/hub/mirror, desc: the mirror and delivery are independent}
        repo:
          files: ["${base-path}/hub/repo/**"]
          deny:
          - {pkg: tideway.dev/tideway/hub/controller, desc: repo is below the mirror and delivery}
          - {pkg: tideway.dev/tideway/hub/server, desc: repo is below the mirror and delivery}
          - {pkg: tideway.dev/tideway/hub/mirror, desc: repo is below the mirror and delivery}
          - {pkg: tideway.dev/tideway/hub/delivery, desc: repo is below the mirror and delivery}
        base:
          files: ["${base-path}/hub/policy/**", "${base-path}/hub/shard/**", "${base-path}/hub/internal/**"]
          deny:
          - {pkg: tideway.dev/tideway/hub/controller, desc: this is the hub's lowest layer}
          - {pkg: tideway.dev/tideway/hub/server, desc: this is the hub's lowest layer}
          - {pkg: tideway.dev/tideway/hub/mirror, desc: this is the hub's lowest layer}
          - {pkg: tideway.dev/tideway/hub/delivery, desc: this is the hub's lowest layer}
          - {pkg: tideway.dev/tideway/hub/repo, desc: this is the hub's lowest layer}
        checker:
          files: ["${base-path}/test/chaos/check/**"]
          deny:
          - {pkg: tideway.dev/tideway, desc: the checker shares no code with the mirror}
        product:
          files: ["!$test", "!${base-path}/test/**"]
          deny:
          - {pkg: tideway.dev/tideway/test, desc: the product has no test hooks}
        programs:
          files: ["!$test", "!${base-path}/test/**", "!${base-path}/hub/delivery/cue/process.go", "!${base-path}/cmd/tideway/internal/drill/server.go"]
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
    # The function that is passed to these is the body of a test, and no helper.
    - linters: [thelper]
      source: (forBothKinds|withCluster|withTarget)\(t,
    # The harness exists to run programs and read files that the tests name.
    - path: ^test/
      linters: [gosec]
      text: "G(204|304|7\\d\\d)"
    # These are names of conditions and Secrets.
    - path: ^(api|providers/clusterapi)/
      linters: [gosec]
      text: G101
    # These tests are about made-up credentials.
    - path: ^(spoke/credscan/.*_test\.go|hub/repo/githost/endpoint_test\.go|test/chaos/check/)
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
