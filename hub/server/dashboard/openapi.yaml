openapi: 3.0.3
info:
  title: Tideway
  version: v1
  description: |
    The state and the history of a fleet, read-only. Any replica answers for all shards.

    An answer holds only what the caller's RBAC on the hub allows. A target is seen with `list` on `gittargets`, and what it has
    mirrored with `get` on `gittargets/content` too. What may not be seen is answered like what does not exist.

    A list that has more pages has `continue`: repeat the request with that value. A parameter that a route does not have is refused.
    Later releases may add fields and values.
servers:
- url: /api/v1
security:
- token: []
- session: []
paths:
  /session:
    get:
      operationId: getSession
      summary: Who is asking. It needs no login.
      security: []
      responses:
        "200":
          description: The caller.
          content:
            application/json:
              schema:
                type: object
                required: [user, oidc]
                properties:
                  user: {type: string, description: Empty for someone who is not signed in.}
                  oidc: {type: boolean, description: Whether there is an identity provider.}
        default: {$ref: "#/components/responses/Refusal"}
  /clusters:
    get:
      operationId: listClusters
      summary: The clusters, with the worst first and then by name.
      parameters:
      - {name: search, in: query, schema: {type: string}, description: "Words that are all in the name, version, health, reason or labels; or env=prod, or env!=prod."}
      - {name: health, in: query, schema: {$ref: "#/components/schemas/Health"}}
      - $ref: "#/components/parameters/labelSelector"
      - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 5000, default: 500}}
      - $ref: "#/components/parameters/continue"
      responses:
        "200":
          description: A page, and the totals of all that the filters select.
          content:
            application/json:
              schema:
                type: object
                required: [items, totals]
                properties:
                  items: {type: array, items: {$ref: "#/components/schemas/Cluster"}}
                  continue: {type: string}
                  totals: {$ref: "#/components/schemas/Totals"}
        default: {$ref: "#/components/responses/Refusal"}
  /clusters/{name}:
    get:
      operationId: getCluster
      summary: One cluster.
      parameters:
      - {name: name, in: path, required: true, schema: {type: string}}
      responses:
        "200":
          description: The cluster, and what concerns its provider.
          content:
            application/json:
              schema:
                allOf:
                - $ref: "#/components/schemas/Cluster"
                - type: object
                  required: [findings, conditions]
                  properties:
                    findings: {type: array, items: {$ref: "#/components/schemas/Finding"}}
                    conditions: {type: array, items: {$ref: "#/components/schemas/Condition"}}
                    clusterID: {type: string}
                    credentialExpiresAt: {type: string, format: date-time}
        default: {$ref: "#/components/responses/Refusal"}
  /targets:
    get:
      operationId: listTargets
      summary: The GitTargets, with the worst first.
      parameters:
      - $ref: "#/components/parameters/cluster"
      - {name: namespace, in: query, schema: {type: string}, description: A namespace of the hub.}
      - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 100}}
      - $ref: "#/components/parameters/continue"
      responses:
        "200":
          description: A page.
          content:
            application/json:
              schema:
                type: object
                required: [items]
                properties:
                  items: {type: array, items: {$ref: "#/components/schemas/Target"}}
                  continue: {type: string}
        default: {$ref: "#/components/responses/Refusal"}
  /targets/{targetNamespace}/{targetName}:
    get:
      operationId: getTarget
      summary: One GitTarget.
      parameters:
      - $ref: "#/components/parameters/targetNamespace"
      - $ref: "#/components/parameters/targetName"
      responses:
        "200":
          description: The target. Its repository and its rules are there for those who may list their kinds.
          content:
            application/json:
              schema:
                allOf:
                - $ref: "#/components/schemas/Target"
                - type: object
                  required: [conditions, rules]
                  properties:
                    conditions: {type: array, items: {$ref: "#/components/schemas/Condition"}}
                    repository: {type: string}
                    rules:
                      type: array
                      items:
                        type: object
                        required: [kind, name]
                        properties:
                          kind: {type: string}
                          name: {type: string}
                          finding: {$ref: "#/components/schemas/Finding"}
        default: {$ref: "#/components/responses/Refusal"}
  /targets/{targetNamespace}/{targetName}/commits/{commit}:
    get:
      operationId: getCommit
      summary: What a commit has done to a target's folder, with the diffs.
      parameters:
      - $ref: "#/components/parameters/targetNamespace"
      - $ref: "#/components/parameters/targetName"
      - {name: commit, in: path, required: true, schema: {type: string, minLength: 7}}
      - $ref: "#/components/parameters/namespace"
      - $ref: "#/components/parameters/kind"
      - $ref: "#/components/parameters/name"
      - $ref: "#/components/parameters/diffLimit"
      - $ref: "#/components/parameters/continue"
      responses:
        "200":
          description: The commit, with a page of its changes.
          content:
            application/json:
              schema:
                allOf:
                - $ref: "#/components/schemas/Entry"
                - {type: object, properties: {continue: {type: string}}}
        default: {$ref: "#/components/responses/Refusal"}
  /releases:
    get:
      operationId: listReleases
      summary: Each module and Blueprint on each cluster, by application and then by cluster. It takes `list` on `modulereleases`, `releases` or `blueprints`.
      parameters:
      - $ref: "#/components/parameters/cluster"
      - {name: namespace, in: query, schema: {type: string}, description: A namespace of the hub.}
      - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 5000, default: 1000}}
      - $ref: "#/components/parameters/continue"
      responses:
        "200":
          description: A page.
          content:
            application/json:
              schema:
                type: object
                required: [items]
                properties:
                  items: {type: array, items: {$ref: "#/components/schemas/Release"}}
                  continue: {type: string}
        default: {$ref: "#/components/responses/Refusal"}
  /rollouts:
    get:
      operationId: listRollouts
      summary: Each Wavefront by name, and then each BundleRelease and fleet Blueprint by namespace and name.
      description: It takes `list` on `wavefronts`, or on `bundlereleases` or `blueprints` in the object's namespace.
      parameters:
      - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 100, default: 20}}
      - $ref: "#/components/parameters/continue"
      responses:
        "200":
          description: A page.
          content:
            application/json:
              schema:
                type: object
                required: [items]
                properties:
                  items: {type: array, items: {$ref: "#/components/schemas/Rollout"}}
                  continue: {type: string}
        default: {$ref: "#/components/responses/Refusal"}
  /changes:
    get:
      operationId: listChanges
      summary: Who has changed what, with the latest change first.
      description: A search ends its page after five seconds, so a page that is short or empty may have `continue`.
      parameters:
      - $ref: "#/components/parameters/cluster"
      - $ref: "#/components/parameters/target"
      - $ref: "#/components/parameters/labelSelector"
      - $ref: "#/components/parameters/namespace"
      - $ref: "#/components/parameters/kind"
      - $ref: "#/components/parameters/name"
      - {name: author, in: query, schema: {type: string}, description: "A part of the name, the address or the user name, in any case."}
      - {name: actor, in: query, schema: {$ref: "#/components/schemas/Actor"}}
      - $ref: "#/components/parameters/since"
      - {name: until, in: query, schema: {type: string}, description: A time as for since. Both select the changes that may lie between them.}
      - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 500, default: 50}}
      - $ref: "#/components/parameters/continue"
      responses:
        "200":
          description: A page. Each entry has its first 20 changes, without diffs.
          content:
            application/json:
              schema:
                type: object
                required: [items, warnings]
                properties:
                  items: {type: array, items: {$ref: "#/components/schemas/Entry"}}
                  continue: {type: string}
                  warnings: {$ref: "#/components/schemas/Warnings"}
                  gaps: {$ref: "#/components/schemas/FolderGaps"}
                  unpushed:
                    type: array
                    description: The changes in the page's time that the hub has seen and not pushed. The warnings sum up these changes and the gaps.
                    items:
                      allOf:
                      - $ref: "#/components/schemas/Folder"
                      - {type: object, required: [changes], properties: {changes: {type: integer}, since: {type: string, format: date-time}}}
                  notes: {type: array, items: {type: string}, description: Why the page may be out of date.}
                  indexing: {$ref: "#/components/schemas/Indexing"}
        default: {$ref: "#/components/responses/Refusal"}
  /activity:
    get:
      operationId: getActivity
      summary: Changes and delay over time, by default for 24 hours.
      parameters:
      - $ref: "#/components/parameters/cluster"
      - $ref: "#/components/parameters/target"
      - $ref: "#/components/parameters/labelSelector"
      - $ref: "#/components/parameters/since"
      responses:
        "200":
          description: 48 buckets, of which the last holds the present.
          content:
            application/json:
              schema:
                type: object
                required: [buckets, bucketSeconds, warnings]
                properties:
                  buckets:
                    type: array
                    items:
                      type: object
                      required: [start, changes, delaySeconds]
                      properties:
                        start: {type: string, format: date-time}
                        changes: {type: integer}
                        delaySeconds: {type: number, description: The longest time from a commit's last change being seen to the commit.}
                  bucketSeconds: {type: number}
                  indexing: {$ref: "#/components/schemas/Indexing"}
                  gaps: {$ref: "#/components/schemas/FolderGaps"}
                  warnings: {$ref: "#/components/schemas/Warnings"}
        default: {$ref: "#/components/responses/Refusal"}
  /compare/clusters:
    get:
      operationId: compareClusters
      summary: The objects on which the mirrors of two clusters differ.
      parameters:
      - {name: left, in: query, required: true, schema: {type: string}}
      - {name: right, in: query, required: true, schema: {type: string}}
      - $ref: "#/components/parameters/namespace"
      - $ref: "#/components/parameters/kind"
      - $ref: "#/components/parameters/name"
      - $ref: "#/components/parameters/diffLimit"
      - $ref: "#/components/parameters/continue"
      responses:
        "200":
          description: A page, and the counts of all.
          content:
            application/json:
              schema:
                type: object
                required: [items, same, hidden, differs, onlyLeft, onlyRight, warnings]
                properties:
                  items:
                    type: array
                    items:
                      allOf:
                      - $ref: "#/components/schemas/Ref"
                      - type: object
                        required: [state, diff]
                        properties:
                          state: {type: string, enum: [Differs, OnlyLeft, OnlyRight]}
                          diff: {$ref: "#/components/schemas/Diff"}
                  continue: {type: string}
                  same: {type: integer}
                  hidden: {type: integer, description: Sensitive objects with the same keys. Their values are not compared.}
                  differs: {type: integer}
                  onlyLeft: {type: integer}
                  onlyRight: {type: integer}
                  warnings: {$ref: "#/components/schemas/Warnings"}
        default: {$ref: "#/components/responses/Refusal"}
  /compare/object:
    get:
      operationId: compareObject
      summary: The clusters, grouped by what they have of one object.
      parameters:
      - {name: kind, in: query, required: true, schema: {type: string}}
      - {name: name, in: query, required: true, schema: {type: string}}
      - {name: namespace, in: query, schema: {type: string}, description: Left out for a cluster-scoped object.}
      - $ref: "#/components/parameters/labelSelector"
      - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 100, default: 20}}
      - $ref: "#/components/parameters/continue"
      responses:
        "200":
          description: A page of variants, with the most common first. Each diff starts from that one.
          content:
            application/json:
              schema:
                type: object
                required: [items, hidden, variantCount, missing, warnings]
                properties:
                  items:
                    type: array
                    items:
                      type: object
                      required: [clusters, manifest, diff]
                      properties:
                        clusters: {type: array, items: {type: string}}
                        manifest: {type: string}
                        diff: {$ref: "#/components/schemas/Diff"}
                  continue: {type: string}
                  object: {$ref: "#/components/schemas/Ref"}
                  hidden: {type: boolean, description: Whether only its keys and labels are compared.}
                  variantCount: {type: integer}
                  missing: {type: array, items: {type: string}, description: The clusters whose mirrors do not have it.}
                  warnings: {$ref: "#/components/schemas/Warnings"}
        default: {$ref: "#/components/responses/Refusal"}
  /events:
    get:
      operationId: watchFleet
      summary: The clusters as they change, as server-sent events.
      description: |
        The event `fleet` holds an Update. The first has every cluster, and one comes at least every five seconds.
        The event `refused` holds a Refusal, and ends the stream.
      responses:
        "200":
          description: The stream.
          content:
            text/event-stream:
              schema: {type: string}
        default: {$ref: "#/components/responses/Refusal"}
components:
  securitySchemes:
    token: {type: http, scheme: bearer, description: A token that the hub's API server accepts.}
    session: {type: apiKey, in: cookie, name: tideway-session-0, description: What a browser has after signing in.}
  parameters:
    continue: {name: continue, in: query, schema: {type: string}}
    diffLimit: {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 200, default: 50}}
    cluster: {name: cluster, in: query, schema: {type: string}}
    target: {name: target, in: query, schema: {type: string}, description: A GitTarget as namespace/name.}
    labelSelector: {name: labelSelector, in: query, schema: {type: string}, description: Selects clusters as kubectl's --selector does.}
    namespace: {name: namespace, in: query, schema: {type: array, items: {type: string}}, description: Namespaces of the clusters.}
    kind: {name: kind, in: query, schema: {type: string}, description: "A kind, its plural or its short name, and perhaps .group."}
    name: {name: name, in: query, schema: {type: string}, description: The name of an object.}
    since: {name: since, in: query, schema: {type: string}, description: "90m, 2d, a date, or a time of RFC 3339. Without a zone it is in UTC."}
    targetNamespace: {name: targetNamespace, in: path, required: true, schema: {type: string}}
    targetName: {name: targetName, in: path, required: true, schema: {type: string}}
  responses:
    Refusal:
      description: 400 for a bad parameter, 401, 403 without the right to content, 404, 429 for too many streams, 502 for the Git host, 503 or 504.
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Refusal"}
  schemas:
    Refusal:
      type: object
      required: [status, message]
      properties:
        status: {type: integer}
        message: {type: string}
    Warnings: {type: array, items: {type: string}, description: What the answer lacks.}
    Indexing: {type: boolean, description: "True if the hub is still reading commits that may belong in the answer. A warning says so too, and a later answer has more."}
    Diff: {type: string, description: "The hunks of a unified diff, cut at 64 KiB."}
    Health: {type: string, enum: [Failing, Warning, Progressing, Unmirrored, Suspended, Healthy]}
    StepName: {type: string, enum: [Cluster, Streams, Policy, Git]}
    Finding:
      type: object
      required: [health, object, reason, cause]
      properties:
        health: {$ref: "#/components/schemas/Health"}
        step: {$ref: "#/components/schemas/StepName"}
        object: {type: string, description: The object on the hub that it is about.}
        reason: {type: string}
        cause: {type: string}
        fix: {type: string}
        since: {type: string, format: date-time}
    Condition:
      type: object
      required: [type, status, reason, message, lastTransitionTime]
      properties:
        type: {type: string}
        status: {type: string}
        reason: {type: string}
        message: {type: string}
        lastTransitionTime: {type: string, format: date-time}
        observedGeneration: {type: integer}
    Progress:
      type: object
      required: [objects, pending, openPullRequests]
      properties:
        openPullRequests: {type: integer}
        objects: {type: integer}
        pending: {type: integer, description: Changes that are not on the remote yet.}
        pendingSince: {type: string, format: date-time}
        lastPush:
          type: object
          required: [target, commit, time, delaySeconds]
          properties:
            target: {type: string}
            commit: {type: string}
            time: {type: string, format: date-time}
            delaySeconds: {type: number, description: How long its oldest change took from being seen to being accepted.}
    Cluster:
      allOf:
      - $ref: "#/components/schemas/Progress"
      - type: object
        required: [name, health, targetCount, revision]
        properties:
          name: {type: string}
          health: {$ref: "#/components/schemas/Health"}
          finding: {$ref: "#/components/schemas/Finding"}
          version: {type: string}
          labels: {type: object, additionalProperties: {type: string}}
          shard: {type: string}
          nodes: {type: object, required: [ready, total], properties: {ready: {type: integer}, total: {type: integer}}}
          targetCount: {type: integer}
          revision: {type: string, description: Changes with the provider and with each of the targets.}
    Totals:
      type: object
      required: [clusters, byHealth, targets, objects, pending, openPullRequests]
      properties:
        openPullRequests: {type: integer}
        clusters: {type: integer}
        byHealth: {type: object, additionalProperties: {type: integer}}
        targets: {type: integer}
        objects: {type: integer}
        pending: {type: integer}
    Update:
      type: object
      required: [time, changed, removed, totals]
      properties:
        time: {type: string, format: date-time}
        changed: {type: array, items: {$ref: "#/components/schemas/Cluster"}}
        removed: {type: array, items: {type: string}}
        totals: {$ref: "#/components/schemas/Totals"}
    Target:
      allOf:
      - $ref: "#/components/schemas/Progress"
      - type: object
        required: [namespace, name, cluster, branch, path, health, findings, steps, refused, skipped, diverged, held, withheld, exposed, noisy, gaps, pullRequests, holds]
        properties:
          namespace: {type: string}
          name: {type: string}
          cluster: {type: string}
          branch: {type: string}
          path: {type: string}
          health: {$ref: "#/components/schemas/Health"}
          finding: {$ref: "#/components/schemas/Finding"}
          findings: {type: array, items: {$ref: "#/components/schemas/Finding"}}
          steps:
            type: array
            items:
              type: object
              required: [name, health, summary]
              properties:
                name: {$ref: "#/components/schemas/StepName"}
                health: {type: string, description: "A Health, or Waiting for a step that another holds up."}
                summary: {type: string}
          refused: {$ref: "#/components/schemas/Objects"}
          skipped: {$ref: "#/components/schemas/Objects"}
          diverged: {$ref: "#/components/schemas/Objects"}
          held: {$ref: "#/components/schemas/Objects"}
          withheld: {$ref: "#/components/schemas/Objects"}
          exposed: {$ref: "#/components/schemas/Objects"}
          noisy: {$ref: "#/components/schemas/Objects"}
          gaps:
            type: array
            description: The latest 20, with the oldest first.
            items:
              allOf:
              - $ref: "#/components/schemas/Gap"
              - {type: object, properties: {commit: {type: string, description: The commit that names the gap.}}}
          pullRequests:
            type: array
            description: The open ones, and then the closed ones whose changes are still on the cluster. At most 50.
            items:
              type: object
              required: [number, url, state]
              properties:
                number: {type: integer}
                url: {type: string, description: Empty if the host has given no web address.}
                state: {type: string, enum: [Open, Closed]}
                author: {type: string}
                objects: {type: array, items: {type: string}, description: The first 20.}
                reverted: {type: boolean, description: True if the cluster has lost one of the changes again.}
                conflicting: {type: boolean}
          holds:
            type: array
            description: The objects that the hub keeps Flux from reverting.
            items:
              type: object
              required: [version, resource, name, changedAt, until]
              properties:
                group: {type: string}
                version: {type: string}
                resource: {type: string}
                namespace: {type: string}
                name: {type: string}
                changedAt: {type: string, format: date-time}
                until: {type: string, format: date-time}
                placed: {type: boolean, description: True once the object carries the hold.}
    Release:
      type: object
      required: [kind, namespace, name, cluster, application, source, objects, health]
      properties:
        kind: {type: string, enum: [ModuleRelease, Release, Blueprint]}
        namespace: {type: string}
        name: {type: string}
        cluster: {type: string}
        application: {type: string, description: "The same on every cluster: the namespace, the bundle if there is one, and the module's name."}
        source: {type: string}
        version: {type: string, description: The one that last succeeded.}
        failingVersion: {type: string, description: The one that the last attempt has failed to install.}
        digest: {type: string}
        objects: {type: integer}
        health: {$ref: "#/components/schemas/Health"}
        finding: {$ref: "#/components/schemas/Finding"}
        layers:
          type: array
          description: Those of a Blueprint, in their order, if a cluster is named.
          items:
            type: object
            required: [name, state]
            properties:
              name: {type: string}
              dependsOn: {type: array, items: {type: string}}
              state: {type: string, enum: [Waiting, Progressing, Ready, Failed, Suspended, Retired, Deleting, Kept]}
              message: {type: string}
              revision: {type: string}
              objects: {type: integer}
    Rollout:
      type: object
      required: [kind, name, health, soakSeconds, blockedCount]
      properties:
        kind: {type: string, enum: [Wavefront, BundleRelease, Blueprint]}
        namespace: {type: string}
        name: {type: string}
        phase: {type: string, enum: [Quiescent, Advancing, Blocked]}
        suspended: {type: boolean}
        mode: {type: string, enum: [Shadow, Enforce], description: "Every Wavefront has it, and no other kind."}
        health: {$ref: "#/components/schemas/Health"}
        finding: {$ref: "#/components/schemas/Finding"}
        soakSeconds: {type: array, items: {type: number}, description: That of each wave in the spec.}
        status: {type: object, additionalProperties: {}, description: "Only for a Wavefront: its status, as its CRD describes it, less the conditions."}
        clusters:
          type: object
          description: Only for a BundleRelease and a Blueprint.
          required: [selected, updated, ready, failed, orphaned]
          properties:
            selected: {type: integer}
            updated: {type: integer}
            ready: {type: integer}
            failed: {type: integer}
            orphaned: {type: integer}
        waves: {type: array, items: {$ref: "#/components/schemas/Wave"}}
        tracks: {type: array, items: {$ref: "#/components/schemas/Track"}, description: "One for each ref of a Wavefront. The other kinds have at most one."}
        blocked:
          type: array
          description: The first 100 problems that stop the rollout until someone acts.
          items:
            type: object
            required: [reason, message, fix]
            properties:
              wave: {type: string}
              cluster: {type: string}
              source: {type: string}
              via: {type: array, items: {type: string}}
              reason: {type: string}
              message: {type: string}
              fix: {type: string}
        blockedCount: {type: integer}
    Wave:
      type: object
      required: [name, clusters, inMotion, unhealthy, unreachable, soakSeconds]
      properties:
        name: {type: string}
        clusters: {type: integer}
        inMotion: {type: integer}
        unhealthy: {type: integer}
        unreachable: {type: integer}
        soakSeconds: {type: number}
        opensAt: {type: string, format: date-time, description: Set while a cluster waits for the wave's windows.}
        checks:
          type: array
          items: {type: object, required: [name, passed], properties: {name: {type: string}, passed: {type: boolean}, message: {type: string}}}
    Track:
      type: object
      description: A sequence of commits, digests or revisions that pass through the waves in order.
      properties:
        url: {type: string}
        ref: {type: string}
        latest: {type: string}
        revisions:
          type: array
          description: The newest is last.
          items:
            type: object
            required: [id, firstSeen]
            properties:
              id: {type: string}
              firstSeen: {type: string, format: date-time}
              description: {type: string}
              dropped: {type: boolean}
              completed: {type: boolean}
              withdrawn: {type: object, required: [reason, message], properties: {reason: {type: string}, message: {type: string}}}
              expeditedBy: {type: string}
              retriedAt: {type: string, format: date-time}
        waves:
          type: array
          items:
            type: object
            required: [name]
            properties:
              name: {type: string}
              revision: {type: string, description: The revision that the wave's clusters are being moved to.}
              approvedBy: {type: string}
              soakingSince: {type: string, format: date-time}
              passed: {type: boolean}
              awaitingApproval: {type: string}
              running:
                type: array
                items:
                  type: object
                  required: [count]
                  properties:
                    revision: {type: string}
                    count: {type: integer}
                    clusters: {type: array, items: {type: string}}
    Objects:
      type: object
      required: [count, first]
      properties:
        count: {type: integer}
        first: {type: array, items: {type: object, required: [name], properties: {name: {type: string}, cause: {type: string}}}}
    Actor: {type: string, enum: [manual, delivered, controller, unknown]}
    Folder:
      type: object
      required: [cluster, target, path]
      properties:
        cluster: {type: string}
        target: {type: string}
        path: {type: string}
    Gap:
      type: object
      description: A time at which the hub did not see a cluster, or some of its types.
      required: [from, reason]
      properties:
        from: {type: string, format: date-time}
        to: {type: string, format: date-time, description: Left out while the gap lasts.}
        reason: {type: string, description: "HubStopped, NotMirroring, WatchInterrupted or Coalesced."}
    FolderGaps:
      type: array
      description: The gaps in the time that the answer covers, with the latest first.
      items:
        allOf:
        - $ref: "#/components/schemas/Folder"
        - $ref: "#/components/schemas/Gap"
    Ref:
      type: object
      required: [kind, name]
      properties:
        group: {type: string}
        kind: {type: string}
        namespace: {type: string}
        name: {type: string}
    Entry:
      type: object
      description: What one commit has done to one folder.
      required: [commit, cluster, target, path, changedAt, time, seen, by, actor, author, email, message, changeCount, changes]
      properties:
        commit: {type: string}
        url: {type: string, description: The commit on its host.}
        cluster: {type: string}
        target: {type: string}
        path: {type: string}
        changedAt: {type: string, format: date-time, description: When the last of the selected changes was made. It orders the feed.}
        time: {type: string, format: date-time, description: The committer date.}
        seen: {type: string, format: date-time, description: The author date.}
        by: {type: string, description: "Who has made the changes: a person, a tool such as kubectl (user unknown), or unknown."}
        actor: {$ref: "#/components/schemas/Actor"}
        author: {type: string, description: "The author in Git, which may be the hub's committer."}
        email: {type: string}
        user: {type: string, description: "The user of the cluster, where that is known."}
        impersonator: {type: string}
        fieldManagers: {type: array, items: {type: string}}
        origin: {type: string, description: "event, snapshot, coalesced or sampled. Someone else's commit has none."}
        message: {type: string}
        changeCount: {type: integer}
        changes:
          type: array
          items:
            allOf:
            - $ref: "#/components/schemas/Ref"
            - type: object
              required: [operation, time]
              properties:
                time: {type: string, format: date-time, description: When the object reached the committed state.}
                earliest: {type: string, format: date-time, description: "For combined edits, or a time that is not known exactly, the start of the interval."}
                operation: {type: string, enum: [CREATE, UPDATE, DELETE]}
                diff: {$ref: "#/components/schemas/Diff"}
                hidden: {type: boolean, description: Whether the diff has keys and no values.}
