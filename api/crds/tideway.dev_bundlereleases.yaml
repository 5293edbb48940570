---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.21.0
  name: bundlereleases.tideway.dev
spec:
  group: tideway.dev
  names:
    categories:
    - tideway
    kind: BundleRelease
    listKind: BundleReleaseList
    plural: bundlereleases
    singular: bundlerelease
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.clusters
      name: Clusters
      type: integer
    - jsonPath: .status.updatedClusters
      name: Updated
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Status
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: BundleRelease creates a ModuleRelease for each of its modules
          on every cluster that it selects.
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
            description: BundleReleaseSpec says which modules go to which clusters.
            properties:
              allowedClusters:
                description: |-
                  AllowedClusters narrows the selected clusters to those with one of these names. A Release sets it on the bundles that it
                  declares. Omitted: no limit.
                items:
                  description: NamePattern is the name of an object, in which * stands
                    for any text.
                  maxLength: 253
                  pattern: ^[a-z0-9.*-]+$
                  type: string
                maxItems: 256
                type: array
                x-kubernetes-list-type: atomic
              clusterSelector:
                description: ClusterSelector selects ClusterProviders by their labels,
                  among those that this namespace may deliver to. {} selects them
                  all.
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
              deletionPolicy:
                default: Delete
                description: |-
                  DeletionPolicy can be set to Orphan to leave the objects of every module on the clusters, whatever the module's own
                  deletionPolicy says.
                enum:
                - Delete
                - Orphan
                type: string
              maxConcurrent:
                anyOf:
                - type: integer
                - type: string
                default: 10%
                description: |-
                  MaxConcurrent is how many clusters of a wave may change at a time, unless the wave has its own limit: a number, or a
                  percentage that is rounded up.
                x-kubernetes-int-or-string: true
                x-kubernetes-validations:
                - message: maxConcurrent must be a number from 1, or from 1% to 100%
                  rule: 'type(self) == int ? self > 0 : self.matches(''^([1-9][0-9]?|100)%$'')'
              modules:
                description: Modules are released to each cluster.
                items:
                  description: |-
                    BundleModule is a ModuleReleaseSpec without the cluster. In the strings of its values, ${cluster.name} and
                    ${cluster.labels.KEY} stand for the name and the labels of the ClusterProvider.
                  properties:
                    adopt:
                      description: Adopt allows taking over objects that another tool
                        manages, such as Helm, Flux, Argo CD or an operator.
                      type: boolean
                    deletionPolicy:
                      default: Delete
                      description: DeletionPolicy says whether deleting the release
                        deletes its objects.
                      enum:
                      - Delete
                      - Orphan
                      type: string
                    dependsOn:
                      description: DependsOn are releases in this namespace that have
                        to be Ready first.
                      items:
                        description: ReleaseReference names a release in the same
                          namespace or, in a BundleRelease, another module of the
                          bundle.
                        properties:
                          kind:
                            description: 'Kind of the release. Omitted: the kind of
                              the referring release.'
                            enum:
                            - ModuleRelease
                            - Release
                            type: string
                          name:
                            description: Name of the release.
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                            type: string
                        required:
                        - name
                        type: object
                      maxItems: 32
                      type: array
                      x-kubernetes-list-type: atomic
                    driftPolicy:
                      default: Warn
                      description: DriftPolicy says whether changes on the spoke are
                        reported or corrected.
                      enum:
                      - Warn
                      - Correct
                      type: string
                    interval:
                      default: 5m
                      description: Interval is how often the hub checks for a new
                        version, new values, drift and health.
                      maxLength: 32
                      pattern: ^([0-9]{1,5}(\.[0-9]{1,9})?(ms|s|m|h)){1,4}$
                      type: string
                      x-kubernetes-validations:
                      - message: must be at least 1s
                        rule: duration(self) >= duration('1s')
                    module:
                      description: Module says where the module is.
                      properties:
                        digest:
                          description: Digest is the digest that the module must have.
                          pattern: ^sha256:[0-9a-f]{64}$
                          type: string
                        insecure:
                          description: Insecure uses plain HTTP.
                          type: boolean
                        path:
                          description: Path locates a module in the hub's CUE registry,
                            as example.com/shop or example.com/shop@v1.
                          maxLength: 512
                          pattern: ^[a-z0-9][a-z0-9._/-]*(@v[0-9]+)?$
                          type: string
                        secretRef:
                          description: |-
                            SecretRef names a Secret with the registry's credentials, under .dockerconfigjson or under username and password. It may
                            also hold ca.crt.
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
                          description: URL locates an OCI repository, as oci://host/repository.
                          maxLength: 512
                          type: string
                        version:
                          description: |-
                            Version is a semantic version, a range of versions, or a tag. Omitted: the module with the given digest or, without a
                            digest, the highest release.
                          maxLength: 128
                          type: string
                      type: object
                      x-kubernetes-validations:
                      - message: set either url or path
                        rule: has(self.url) != has(self.path)
                      - message: 'insecure goes with url: for a path, the hub''s --cue-registry
                          decides'
                        rule: '!has(self.path) || !has(self.insecure) || !self.insecure'
                      - message: url must be oci://host/repository; a tag goes in
                          version, and credentials in secretRef
                        rule: '!has(self.url) || self.url.matches(''^oci://[^/@ ]+/[a-z0-9._/-]+$'')'
                    name:
                      description: Name is passed to the module as its instance name.
                        The dependsOn of other modules refers to it.
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    overrides:
                      description: Overrides are merged in order over the values,
                        for the clusters that they select.
                      items:
                        description: ValuesOverride holds values for some of the clusters.
                        properties:
                          clusterSelector:
                            description: ClusterSelector selects ClusterProviders
                              by their labels.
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
                          values:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                        required:
                        - clusterSelector
                        - values
                        type: object
                      maxItems: 64
                      type: array
                      x-kubernetes-list-type: atomic
                    prune:
                      default: true
                      description: Prune deletes the objects that the module no longer
                        has.
                      type: boolean
                    releaseName:
                      description: 'ReleaseName is passed to the module as its instance
                        name. Omitted: the name of the release.'
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                      type: string
                    serviceAccountName:
                      description: ServiceAccountName is the account that acts on
                        the spoke, in the namespace there that is named like the release's
                        own.
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                      type: string
                    suspend:
                      description: Suspend stops every write to the spoke.
                      type: boolean
                    targetNamespace:
                      description: 'TargetNamespace is passed to the module as its
                        namespace. Omitted: the namespace of the release.'
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    timeout:
                      default: 5m
                      description: Timeout is how long the objects may take to become
                        ready, or to be deleted.
                      maxLength: 32
                      pattern: ^([0-9]{1,5}(\.[0-9]{1,9})?(ms|s|m|h)){1,4}$
                      type: string
                      x-kubernetes-validations:
                      - message: must be at least 1s
                        rule: duration(self) >= duration('1s')
                    values:
                      description: Values are merged last.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    valuesFrom:
                      description: ValuesFrom are merged in order over the module's
                        defaults.
                      items:
                        description: ValuesReference names a key of a ConfigMap or
                          a Secret in the release's namespace.
                        properties:
                          kind:
                            enum:
                            - ConfigMap
                            - Secret
                            type: string
                          name:
                            description: Name of the object.
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                            type: string
                          optional:
                            description: Optional lets the object or the key be missing.
                            type: boolean
                          targetPath:
                            description: TargetPath takes the key's content as one
                              string, for the value at this path, such as database.password.
                            maxLength: 253
                            pattern: ^[^.]+(\.[^.]+)*$
                            type: string
                          valuesKey:
                            default: values.yaml
                            description: ValuesKey holds the values, as YAML or JSON.
                            maxLength: 253
                            minLength: 1
                            type: string
                        required:
                        - kind
                        - name
                        type: object
                      maxItems: 16
                      type: array
                      x-kubernetes-list-type: atomic
                    wait:
                      default: true
                      description: Wait makes the objects of each step of the module
                        become ready before the next step is applied.
                      type: boolean
                  required:
                  - module
                  - name
                  type: object
                maxItems: 32
                minItems: 1
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              onFailure:
                default: Halt
                description: OnFailure says whether a revision that fails is only
                  stopped (Halt), or also taken back (Rollback).
                enum:
                - Halt
                - Rollback
                type: string
              serviceAccountName:
                description: ServiceAccountName is the default for the modules that
                  name no ServiceAccount.
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                type: string
              suspend:
                description: Suspend stops the rollout, and suspends every ModuleRelease.
                type: boolean
              waves:
                description: |-
                  Waves get a revision one after another. A cluster belongs to the first wave that selects it. Omitted: the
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
            - clusterSelector
            - modules
            type: object
          status:
            default:
              observedGeneration: -1
            description: BundleReleaseStatus summarizes the bundle's ModuleReleases.
            properties:
              blocked:
                description: Blocked lists the first 100 problems that stop the rollout
                  until someone acts, sorted by wave and cluster.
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
              clusters:
                default: 0
                description: Clusters is the number of clusters that are selected.
                format: int32
                type: integer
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
              failed:
                description: Failed lists the first 20 failed clusters, with the cause.
                items:
                  description: ClusterProblem says what is wrong on one cluster.
                  properties:
                    cluster:
                      type: string
                    message:
                      type: string
                    reason:
                      type: string
                  required:
                  - cluster
                  - message
                  - reason
                  type: object
                maxItems: 20
                type: array
                x-kubernetes-list-type: atomic
              failedClusters:
                default: 0
                description: FailedClusters is the number of clusters on which the
                  rollout has failed or cannot start.
                format: int32
                type: integer
              lastHandledReconcileAt:
                description: |-
                  LastHandledReconcileAt holds the value of the most recent
                  reconcile request value, so a change of the annotation value
                  can be detected.
                type: string
              modules:
                description: Modules lists the version of each module that is being
                  rolled out.
                items:
                  description: ResolvedModule is the version that a module's reference
                    has resolved to.
                  properties:
                    digest:
                      type: string
                    name:
                      type: string
                    version:
                      type: string
                  required:
                  - digest
                  - name
                  type: object
                maxItems: 32
                type: array
                x-kubernetes-list-type: atomic
              modulesToOrphan:
                description: ModulesToOrphan names the modules whose deletionPolicy
                  is Orphan, or was when they left the spec.
                items:
                  type: string
                maxItems: 100
                type: array
                x-kubernetes-list-type: atomic
              observedGeneration:
                description: ObservedGeneration is the generation that this status
                  describes.
                format: int64
                type: integer
              orphaned:
                description: Orphaned names up to 1,000 clusters that are no longer
                  selected. They keep what was delivered to them.
                items:
                  type: string
                maxItems: 1000
                type: array
                x-kubernetes-list-type: atomic
              orphanedClusters:
                description: OrphanedClusters is the number of names in Orphaned.
                format: int32
                type: integer
              phase:
                description: WavefrontPhase summarizes a rollout.
                type: string
              readyClusters:
                default: 0
                description: ReadyClusters is the number of updated clusters that
                  are Ready.
                format: int32
                type: integer
              revision:
                description: Revision is the latest revision.
                type: string
              revisions:
                description: Revisions lists the last 10 revisions, and older revisions
                  that a wave or a cluster still needs, newest last.
                items:
                  description: Revision is one state of all that decides what the
                    clusters of a BundleRelease or a Blueprint get.
                  properties:
                    completed:
                      description: Completed is true once the revision has passed
                        the last wave. It is never rolled back automatically after
                        that.
                      type: boolean
                    description:
                      description: Description names the versions of the modules,
                        or the commits and digests of the sources.
                      type: string
                    expeditedBy:
                      description: ExpeditedBy names who has let the revision skip
                        the soaks and the windows.
                      type: string
                    firstSeen:
                      format: date-time
                      type: string
                    generation:
                      description: Generation is the generation of the spec from which
                        the revision was made.
                      format: int64
                      type: integer
                    id:
                      type: string
                    retriedAt:
                      description: RetriedAt is the creation time of the last approval
                        with the action Retry that the hub has acted on.
                      format: date-time
                      type: string
                    withdrawn:
                      description: Withdrawn is set while the revision may reach no
                        further cluster.
                      properties:
                        message:
                          type: string
                        reason:
                          description: Reason is Rejected, RolledBack, Undone or EmptyWave.
                            The first two also take back the clusters that run the
                            revision.
                          type: string
                      required:
                      - message
                      - reason
                      type: object
                  required:
                  - firstSeen
                  - id
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              updatedClusters:
                default: 0
                description: UpdatedClusters is the number of selected clusters that
                  the latest revision has reached.
                format: int32
                type: integer
              waves:
                items:
                  description: RevisionWave is the progress of one wave of a BundleRelease
                    or a Blueprint.
                  properties:
                    approvedBy:
                      description: ApprovedBy names who has approved Revision for
                        this wave.
                      type: string
                    awaitingApproval:
                      description: AwaitingApproval is the newest revision that the
                        wave could take if it had a ReleaseApproval.
                      type: string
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
                    passed:
                      description: Passed lists the last 10 revisions that have completed
                        their soak in this wave, newest last.
                      items:
                        type: string
                      type: array
                      x-kubernetes-list-type: atomic
                    revision:
                      description: Revision is the revision that the wave's clusters
                        are being moved to.
                      type: string
                    running:
                      description: Running groups the wave's clusters by the revision
                        that they have been given.
                      items:
                        description: RevisionClusters lists the clusters that have
                          one revision. A status names at most 5,000 clusters in all.
                        properties:
                          clusters:
                            items:
                              type: string
                            type: array
                            x-kubernetes-list-type: atomic
                          count:
                            format: int32
                            type: integer
                          revision:
                            type: string
                        required:
                        - count
                        type: object
                      type: array
                      x-kubernetes-list-type: atomic
                    soakingSince:
                      description: SoakingSince is the time since which every cluster
                        of the wave has been seen healthy with Revision.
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
