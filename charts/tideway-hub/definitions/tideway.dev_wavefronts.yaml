---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.21.0
  name: wavefronts.tideway.dev
spec:
  group: tideway.dev
  names:
    categories:
    - tideway
    kind: Wavefront
    listKind: WavefrontList
    plural: wavefronts
    singular: wavefront
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.mode
      name: Mode
      type: string
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.counts.clusters
      name: Clusters
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Status
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          Wavefront pins Flux's sources to commits or digests, and moves the pins forward in order: by dependency within a cluster,
          and in waves across clusters.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: WavefrontSpec says which Flux Kustomizations get new commits
              in order, and in which waves of clusters.
            properties:
              deletionPolicy:
                default: Unpin
                description: DeletionPolicy says how the pins are removed when the
                  Wavefront is deleted.
                enum:
                - Unpin
                - UnpinNow
                - Orphan
                type: string
              kustomizationSelector:
                description: |-
                  KustomizationSelector selects Kustomizations on each cluster that allows a Wavefront. The Kustomizations that they
                  depend on are included. {} selects them all.
                properties:
                  matchExpressions:
                    description: matchExpressions is a list of label selector requirements.
                      The requirements are ANDed.
                    items:
                      description: |-
                        A label selector requirement is a selector that contains values, a key, and an operator that
                        relates the key and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies
                            to.
                          type: string
                        operator:
                          description: |-
                            operator represents a key's relationship to a set of values.
                            Valid operators are In, NotIn, Exists and DoesNotExist.
                          type: string
                        values:
                          description: |-
                            values is an array of string values. If the operator is In or NotIn,
                            the values array must be non-empty. If the operator is Exists or DoesNotExist,
                            the values array must be empty. This array is replaced during a strategic
                            merge patch.
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: |-
                      matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                      map is equivalent to an element of matchExpressions, whose key field is "key", the
                      operator is "In", and the values array contains only "value". The requirements are ANDed.
                    type: object
                type: object
                x-kubernetes-map-type: atomic
              mode:
                default: Shadow
                description: Mode is Enforce to write pins, or Shadow to only report
                  the pins that would be written.
                enum:
                - Shadow
                - Enforce
                type: string
              onFailure:
                default: Halt
                description: OnFailure says whether a revision that fails is only
                  stopped (Halt), or also taken back (Rollback).
                enum:
                - Halt
                - Rollback
                type: string
              poll:
                default: {}
                description: Poll says how new commits are found.
                properties:
                  credentials:
                    description: Credentials are chosen by the longest matching URL
                      prefix. A repository that matches none is listed anonymously.
                    items:
                      description: PollCredentials are for the repositories at or
                        under a URL.
                      properties:
                        secretRef:
                          description: SecretRef names a Secret in the hub's own namespace,
                            with the same keys as a GitProvider's Secret.
                          properties:
                            group:
                              enum:
                              - ""
                              type: string
                            kind:
                              enum:
                              - Secret
                              type: string
                            name:
                              description: Name of the Secret.
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                              type: string
                          required:
                          - name
                          type: object
                        urlPrefix:
                          description: URLPrefix is the URL of a host, optionally
                            followed by whole segments of a path.
                          maxLength: 512
                          type: string
                      required:
                      - secretRef
                      - urlPrefix
                      type: object
                      x-kubernetes-validations:
                      - message: urlPrefix must be https://, http://, ssh:// or oci://
                          with a host; a password goes in secretRef
                        rule: 'self.urlPrefix.matches(''^((https?|oci)://|ssh://([^/@:
                          ]+@)?)[^/@ ]+(/[^ ]*)?$'')'
                    maxItems: 64
                    type: array
                    x-kubernetes-list-map-keys:
                    - urlPrefix
                    x-kubernetes-list-type: map
                  interval:
                    default: 1m
                    description: Interval is how often each repository is listed.
                    maxLength: 32
                    pattern: ^([0-9]{1,5}(\.[0-9]{1,9})?(ms|s|m|h)){1,4}$
                    type: string
                    x-kubernetes-validations:
                    - message: must be at least 1s
                      rule: duration(self) >= duration('1s')
                  perHostConcurrency:
                    default: 4
                    description: PerHostConcurrency limits how many repositories of
                      one Git host are listed at a time.
                    format: int32
                    maximum: 64
                    minimum: 1
                    type: integer
                type: object
              suspend:
                description: Suspend freezes the pins. The status is still updated.
                type: boolean
              waves:
                description: |-
                  Waves get a commit one after another. A cluster belongs to the first wave that selects it. Omitted: the
                  production clusters go after all others.
                items:
                  description: Wave is a group of clusters that get a revision together.
                    Wavefronts, BundleReleases and Blueprints share it.
                  properties:
                    checks:
                      description: Checks have to pass at least once while the whole
                        wave runs a revision, and throughout the soak.
                      items:
                        description: Check is a measurement that decides, besides
                          the health of the objects, whether a wave is healthy.
                        properties:
                          name:
                            maxLength: 63
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                            type: string
                          prometheus:
                            description: PrometheusQuery passes if it returns samples,
                              and all of them are numbers other than zero.
                            properties:
                              query:
                                description: Query is an instant query in PromQL.
                                maxLength: 4096
                                minLength: 1
                                type: string
                              secretRef:
                                description: |-
                                  SecretRef names a Secret with either token, or username and password. It may also hold ca.crt. The Secret of a
                                  Wavefront is in the hub's own namespace.
                                properties:
                                  group:
                                    enum:
                                    - ""
                                    type: string
                                  kind:
                                    enum:
                                    - Secret
                                    type: string
                                  name:
                                    description: Name of the Secret.
                                    maxLength: 253
                                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                    type: string
                                required:
                                - name
                                type: object
                              url:
                                description: URL is the address of the Prometheus
                                  server, without /api/v1/query.
                                maxLength: 512
                                pattern: ^https?://[^/@?# ]+(/[^?# ]*)?$
                                type: string
                            required:
                            - query
                            - url
                            type: object
                        required:
                        - name
                        - prometheus
                        type: object
                      maxItems: 10
                      type: array
                      x-kubernetes-list-map-keys:
                      - name
                      x-kubernetes-list-type: map
                    clusterSelector:
                      description: ClusterSelector selects ClusterProviders by their
                        labels. {} selects them all.
                      properties:
                        matchExpressions:
                          description: matchExpressions is a list of label selector
                            requirements. The requirements are ANDed.
                          items:
                            description: |-
                              A label selector requirement is a selector that contains values, a key, and an operator that
                              relates the key and values.
                            properties:
                              key:
                                description: key is the label key that the selector
                                  applies to.
                                type: string
                              operator:
                                description: |-
                                  operator represents a key's relationship to a set of values.
                                  Valid operators are In, NotIn, Exists and DoesNotExist.
                                type: string
                              values:
                                description: |-
                                  values is an array of string values. If the operator is In or NotIn,
                                  the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                  the values array must be empty. This array is replaced during a strategic
                                  merge patch.
                                items:
                                  type: string
                                type: array
                                x-kubernetes-list-type: atomic
                            required:
                            - key
                            - operator
                            type: object
                          type: array
                          x-kubernetes-list-type: atomic
                        matchLabels:
                          additionalProperties:
                            type: string
                          description: |-
                            matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                            map is equivalent to an element of matchExpressions, whose key field is "key", the
                            operator is "In", and the values array contains only "value". The requirements are ANDed.
                          type: object
                      type: object
                      x-kubernetes-map-type: atomic
                    maxConcurrent:
                      anyOf:
                      - type: integer
                      - type: string
                      description: |-
                        MaxConcurrent is how many clusters of the wave may be changing at a time: a number, or a percentage that is rounded up.
                        Omitted: spec.maxConcurrent, in the kinds that have it, and otherwise 10%.
                      pattern: ^([1-9][0-9]?|100)%$
                      x-kubernetes-int-or-string: true
                      x-kubernetes-validations:
                      - message: maxConcurrent must be a number from 1, or from 1%
                          to 100%
                        rule: type(self) != int || self > 0
                    maxUnavailable:
                      anyOf:
                      - type: integer
                      - type: string
                      description: |-
                        MaxUnavailable is how many clusters of the wave may be unreachable without stopping later waves: a number, or a
                        percentage that is rounded down. Omitted: none.
                      pattern: ^([1-9]?[0-9]|100)%$
                      x-kubernetes-int-or-string: true
                      x-kubernetes-validations:
                      - message: maxUnavailable must be a number from 0, or from 0%
                          to 100%
                        rule: type(self) != int || self >= 0
                    name:
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    requireApproval:
                      description: RequireApproval lets the wave take only revisions
                        that a RolloutApproval or a ReleaseApproval names.
                      type: boolean
                    soak:
                      description: |-
                        Soak is how long every cluster of the wave has to be seen healthy with a revision before the next wave may take that
                        revision. Omitted: no wait.
                      maxLength: 32
                      pattern: ^([0-9]{1,5}(\.[0-9]{1,9})?(ms|s|m|h)){1,4}$
                      type: string
                      x-kubernetes-validations:
                      - message: must be at least 1s
                        rule: duration(self) >= duration('1s')
                    windows:
                      description: 'Windows say when a cluster of the wave may start
                        to change. Omitted: at any time.'
                      items:
                        description: Window is a recurring period. A wave with Allow
                          windows changes only inside one of them, and a Deny window
                          always wins.
                        properties:
                          duration:
                            description: Duration is how long the window lasts.
                            maxLength: 32
                            pattern: ^([0-9]{1,5}(\.[0-9]{1,9})?(ms|s|m|h)){1,4}$
                            type: string
                            x-kubernetes-validations:
                            - message: must be at least 1s
                              rule: duration(self) >= duration('1s')
                          kind:
                            description: WindowKind says whether a window allows changes
                              or forbids them.
                            enum:
                            - Allow
                            - Deny
                            type: string
                          schedule:
                            description: Schedule is a cron schedule with five fields.
                              It gives the times at which the window begins.
                            maxLength: 128
                            minLength: 1
                            type: string
                          timeZone:
                            description: 'TimeZone is the name of the schedule''s
                              time zone, such as Europe/Berlin. Omitted: UTC.'
                            maxLength: 64
                            type: string
                        required:
                        - duration
                        - kind
                        - schedule
                        type: object
                      maxItems: 10
                      type: array
                      x-kubernetes-list-type: atomic
                  required:
                  - clusterSelector
                  - name
                  type: object
                maxItems: 10
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
            required:
            - kustomizationSelector
            type: object
          status:
            default:
              observedGeneration: -1
            description: |-
              WavefrontStatus says where each commit is, and what holds it up. The hub reads back only the order of commits and the
              soak of each wave, both in Refs. It computes the rest anew on each pass.
            properties:
              blocked:
                description: Blocked lists the first 100 problems that stop the rollout
                  until someone acts, sorted by wave, cluster and source.
                items:
                  description: Blockage is a problem that stops a part of the rollout.
                  properties:
                    cluster:
                      type: string
                    fix:
                      type: string
                    message:
                      type: string
                    reason:
                      type: string
                    source:
                      description: Source is a GitRepository as namespace/name, or
                        another kind of source as kind/namespace/name.
                      type: string
                    via:
                      description: Via is the chain of dependsOn from a Kustomization
                        of Source to the Kustomization that causes the problem.
                      items:
                        type: string
                      type: array
                      x-kubernetes-list-type: atomic
                    wave:
                      type: string
                  required:
                  - fix
                  - message
                  - reason
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              conditions:
                description: Conditions say whether the object works, and if not,
                  why.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              counts:
                description: WavefrontCounts counts across the whole fleet.
                properties:
                  blocked:
                    format: int32
                    type: integer
                  clusters:
                    description: |-
                      Clusters is the number of clusters that allow a Wavefront. Unassigned counts the clusters among them that are in no
                      wave.
                    format: int32
                    type: integer
                  gates:
                    format: int32
                    type: integer
                  held:
                    format: int32
                    type: integer
                  nodes:
                    description: Nodes is the number of Kustomizations. Gates counts
                      the Kustomizations among them whose source is not pinned.
                    format: int32
                    type: integer
                  pending:
                    description: Pending is the number of sources whose pin is behind
                      the commit of their wave.
                    format: int32
                    type: integer
                  pinned:
                    format: int32
                    type: integer
                  shadowAdmitted:
                    format: int32
                    type: integer
                  unassigned:
                    format: int32
                    type: integer
                  unreachable:
                    format: int32
                    type: integer
                required:
                - blocked
                - clusters
                - gates
                - held
                - nodes
                - pending
                - pinned
                - shadowAdmitted
                - unassigned
                - unreachable
                type: object
              held:
                description: Held lists the first 100 sources that someone else has
                  pinned or suspended.
                items:
                  description: Hold is a source that the Wavefront leaves alone, because
                    someone else has pinned or suspended it.
                  properties:
                    cluster:
                      type: string
                    commit:
                      type: string
                    owner:
                      description: Owner is the field manager of the pin, or of the
                        suspension.
                      type: string
                    source:
                      type: string
                    suspended:
                      type: boolean
                  required:
                  - cluster
                  - owner
                  - source
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              lastHandledReconcileAt:
                description: |-
                  LastHandledReconcileAt holds the value of the most recent
                  reconcile request value, so a change of the annotation value
                  can be detected.
                type: string
              observedGeneration:
                description: ObservedGeneration is the generation that this status
                  describes.
                format: int64
                type: integer
              phase:
                description: WavefrontPhase summarizes a rollout.
                type: string
              pinned:
                description: Pinned lists the first 100 of the Wavefront's own pins.
                  Pins that are not Settled come first.
                items:
                  description: Pin is the commit to which one source is pinned.
                  properties:
                    cluster:
                      type: string
                    commit:
                      type: string
                    previous:
                      type: string
                    source:
                      type: string
                    state:
                      description: PinState says how a pin relates to the commit of
                        its wave.
                      type: string
                  required:
                  - cluster
                  - commit
                  - source
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              refs:
                description: Refs are the branches and tags that pinned sources follow.
                items:
                  description: RefStatus is one ref of one repository.
                  properties:
                    commits:
                      description: |-
                        Commits lists the ref's last 50 tips, and older tips that a wave still needs, in the order in which they were first
                        seen.
                      items:
                        description: SeenCommit is a commit that has been the tip
                          of a ref.
                        properties:
                          commit:
                            type: string
                          completed:
                            description: Completed is true once the revision has passed
                              the last wave. It is never rolled back automatically
                              after that.
                            type: boolean
                          dropped:
                            description: Dropped is true if the ref has been reset
                              to an earlier commit, and has not pointed to this commit
                              since.
                            type: boolean
                          expeditedBy:
                            description: ExpeditedBy names who has let the revision
                              skip the soaks and the windows.
                            type: string
                          firstSeen:
                            format: date-time
                            type: string
                          retriedAt:
                            description: RetriedAt is the creation time of the last
                              approval with the action Retry that the hub has acted
                              on.
                            format: date-time
                            type: string
                          withdrawn:
                            description: Withdrawn is set while the revision may reach
                              no further cluster.
                            properties:
                              message:
                                type: string
                              reason:
                                description: Reason is Rejected, RolledBack, Undone
                                  or EmptyWave. The first two also take back the clusters
                                  that run the revision.
                                type: string
                            required:
                            - message
                            - reason
                            type: object
                        required:
                        - commit
                        - firstSeen
                        type: object
                      type: array
                      x-kubernetes-list-type: atomic
                    failure:
                      type: string
                    ref:
                      type: string
                    tip:
                      description: Tip is the commit that the ref pointed to when
                        it was last listed. Failure is set while the ref cannot be
                        listed.
                      type: string
                    url:
                      type: string
                    waves:
                      items:
                        description: RefWave is the progress of one wave with one
                          ref.
                        properties:
                          approvedBy:
                            description: ApprovedBy names who has approved Commit
                              for this wave.
                            type: string
                          awaitingApproval:
                            description: AwaitingApproval is the newest commit that
                              the wave could take if it had a RolloutApproval.
                            type: string
                          commit:
                            description: Commit is the commit that the wave's sources
                              are being moved to.
                            type: string
                          name:
                            type: string
                          passed:
                            description: Passed lists the last 10 commits that have
                              completed their soak in this wave, newest last.
                            items:
                              type: string
                            type: array
                            x-kubernetes-list-type: atomic
                          running:
                            description: |-
                              Running groups the wave's clusters by commit. A cluster counts for the oldest commit that any of its Kustomizations has
                              last applied.
                            items:
                              description: CommitClusters lists the clusters that
                                run one commit. A status names at most 5,000 clusters
                                in all.
                              properties:
                                clusters:
                                  items:
                                    type: string
                                  type: array
                                  x-kubernetes-list-type: atomic
                                commit:
                                  type: string
                                count:
                                  format: int32
                                  type: integer
                              required:
                              - count
                              type: object
                            type: array
                            x-kubernetes-list-type: atomic
                          soakingSince:
                            description: SoakingSince is the time since which every
                              cluster of the wave has been seen healthy with Commit.
                            format: date-time
                            type: string
                        required:
                        - name
                        type: object
                      type: array
                      x-kubernetes-list-type: atomic
                  required:
                  - ref
                  - url
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              shadowAdmitted:
                description: ShadowAdmitted lists the first 100 pins that the Wavefront
                  would write now if its mode were Enforce.
                items:
                  description: Pin is the commit to which one source is pinned.
                  properties:
                    cluster:
                      type: string
                    commit:
                      type: string
                    previous:
                      type: string
                    source:
                      type: string
                    state:
                      description: PinState says how a pin relates to the commit of
                        its wave.
                      type: string
                  required:
                  - cluster
                  - commit
                  - source
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              waves:
                items:
                  description: WaveStatus counts the clusters of a wave, and shows
                    its checks and its windows.
                  properties:
                    checks:
                      description: Checks has the latest result of each check, while
                        the checks run.
                      items:
                        description: CheckStatus is the latest result of a check.
                        properties:
                          message:
                            description: Message says why the check has not passed.
                            type: string
                          name:
                            type: string
                          passed:
                            type: boolean
                        required:
                        - name
                        - passed
                        type: object
                      type: array
                      x-kubernetes-list-type: atomic
                    clusters:
                      format: int32
                      type: integer
                    inMotion:
                      format: int32
                      type: integer
                    name:
                      type: string
                    opensAt:
                      description: OpensAt is when the wave's windows next allow a
                        change. It is set while a cluster is waiting for that.
                      format: date-time
                      type: string
                    unhealthy:
                      format: int32
                      type: integer
                    unreachable:
                      format: int32
                      type: integer
                  required:
                  - clusters
                  - inMotion
                  - name
                  - unhealthy
                  - unreachable
                  type: object
                type: array
                x-kubernetes-list-type: atomic
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: the name must have at most 63 characters
          rule: self.metadata.name.size() <= 63
    served: true
    storage: true
    subresources:
      status: {}
