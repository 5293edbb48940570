---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.21.0
  name: modulereleases.tideway.dev
spec:
  group: tideway.dev
  names:
    categories:
    - tideway
    kind: ModuleRelease
    listKind: ModuleReleaseList
    plural: modulereleases
    singular: modulerelease
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.clusterProviderRef.name
      name: Cluster
      type: string
    - jsonPath: .status.lastAppliedVersion
      name: Version
      type: string
    - jsonPath: .status.failingVersion
      name: Failing
      type: string
    - jsonPath: .status.conditions[?(@.type=="Drifted")].status
      name: Drifted
      type: string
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
        description: ModuleRelease installs a CUE module from a registry on one cluster.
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
            description: ModuleReleaseSpec says which module goes to which cluster.
            properties:
              adopt:
                description: Adopt allows taking over objects that another tool manages,
                  such as Helm, Flux, Argo CD or an operator.
                type: boolean
              clusterProviderRef:
                description: ClusterProviderRef names the cluster.
                properties:
                  group:
                    enum:
                    - tideway.dev
                    type: string
                  kind:
                    enum:
                    - ClusterProvider
                    type: string
                  name:
                    description: Name of the ClusterProvider.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    type: string
                required:
                - name
                type: object
                x-kubernetes-validations:
                - message: clusterProviderRef is immutable
                  rule: self.name == oldSelf.name
              deletionPolicy:
                default: Delete
                description: DeletionPolicy says whether deleting the release deletes
                  its objects.
                enum:
                - Delete
                - Orphan
                type: string
              dependsOn:
                description: DependsOn are releases in this namespace that have to
                  be Ready first.
                items:
                  description: ReleaseReference names a release in the same namespace
                    or, in a BundleRelease, another module of the bundle.
                  properties:
                    kind:
                      description: 'Kind of the release. Omitted: the kind of the
                        referring release.'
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
                description: DriftPolicy says whether changes on the spoke are reported
                  or corrected.
                enum:
                - Warn
                - Correct
                type: string
              interval:
                default: 5m
                description: Interval is how often the hub checks for a new version,
                  new values, drift and health.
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
                - message: url must be oci://host/repository; a tag goes in version,
                    and credentials in secretRef
                  rule: '!has(self.url) || self.url.matches(''^oci://[^/@ ]+/[a-z0-9._/-]+$'')'
              prune:
                default: true
                description: Prune deletes the objects that the module no longer has.
                type: boolean
              releaseName:
                description: 'ReleaseName is passed to the module as its instance
                  name. Omitted: the name of the release.'
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                type: string
              revision:
                description: Revision is set by the BundleRelease that has created
                  this object. Leave it out otherwise.
                properties:
                  id:
                    description: RevisionID is the keyed digest that names a revision
                      of a BundleRelease or a Blueprint.
                    maxLength: 16
                    pattern: ^[0-9a-f]{16}$
                    type: string
                  rolledBackFrom:
                    description: RolledBackFrom is the newer revision from which the
                      cluster was taken back. The child keeps that revision's Secrets.
                    maxLength: 16
                    pattern: ^[0-9a-f]{16}$
                    type: string
                  sources:
                    description: Sources says what the refs of a Blueprint's sources
                      stood for in this revision.
                    items:
                      description: ResolvedSource is the commit or the digest to which
                        the ref of a Blueprint's source has resolved.
                      properties:
                        commit:
                          maxLength: 64
                          type: string
                        digest:
                          maxLength: 255
                          type: string
                        name:
                          maxLength: 55
                          type: string
                        tag:
                          description: Tag is the tag that a semver range has resolved
                            to.
                          maxLength: 255
                          type: string
                      required:
                      - name
                      type: object
                    maxItems: 16
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                required:
                - id
                type: object
              serviceAccountName:
                description: ServiceAccountName is the account that acts on the spoke,
                  in the namespace there that is named like the release's own.
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                type: string
              suspend:
                description: Suspend stops every write to the spoke.
                type: boolean
              targetNamespace:
                description: 'TargetNamespace is passed to the module as its namespace.
                  Omitted: the namespace of the release.'
                maxLength: 63
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                type: string
              timeout:
                default: 5m
                description: Timeout is how long the objects may take to become ready,
                  or to be deleted.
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
                description: ValuesFrom are merged in order over the module's defaults.
                items:
                  description: ValuesReference names a key of a ConfigMap or a Secret
                    in the release's namespace.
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
                      description: TargetPath takes the key's content as one string,
                        for the value at this path, such as database.password.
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
                description: Wait makes the objects of each step of the module become
                  ready before the next step is applied.
                type: boolean
            required:
            - clusterProviderRef
            - module
            type: object
          status:
            default:
              observedGeneration: -1
            description: DeliveryStatus says what a release has put on its cluster.
            properties:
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
              failingVersion:
                description: |-
                  FailingVersion is the version or the revision that the last attempt has failed to install. It is empty if that attempt
                  has succeeded, or was for the last applied version.
                type: string
              health:
                description: Health is kept for the BundleRelease that has created
                  this object.
                properties:
                  brokeAt:
                    description: BrokeAt is when a check last found the child unhealthy
                      after it had been healthy.
                    format: date-time
                    type: string
                  checkedAt:
                    description: CheckedAt is the time of a successful check. It is
                      renewed only when the parent asks for that.
                    format: date-time
                    type: string
                  since:
                    description: Since is when the current, unbroken run of successful
                      checks began.
                    format: date-time
                    type: string
                type: object
              history:
                description: History lists the last 10 attempts, newest first. An
                  attempt that repeats the one before it is not listed again.
                items:
                  description: Attempt is one attempt to apply a version of a module
                    with its values.
                  properties:
                    digest:
                      type: string
                    fingerprint:
                      description: Fingerprint is a keyed digest of the rendered objects.
                        A failed render has none.
                      type: string
                    message:
                      type: string
                    reason:
                      description: Reason is Succeeded, or the reason of the failure.
                      type: string
                    time:
                      format: date-time
                      type: string
                    version:
                      type: string
                  required:
                  - digest
                  - reason
                  - time
                  - version
                  type: object
                maxItems: 10
                type: array
                x-kubernetes-list-type: atomic
              inventory:
                description: Inventory summarizes the list of the release's objects,
                  which is stored on the spoke.
                properties:
                  configMap:
                    description: ConfigMap names the ConfigMap that lists all of the
                      objects. It is on the spoke, in the namespace tideway-system.
                    type: string
                  count:
                    description: Count is the number of objects.
                    format: int32
                    type: integer
                  objects:
                    description: Objects names the first 100 objects, as kind/namespace/name.
                    items:
                      type: string
                    maxItems: 100
                    type: array
                    x-kubernetes-list-type: atomic
                required:
                - configMap
                - count
                type: object
              lastAppliedDigest:
                description: LastAppliedDigest is the digest of that version or revision.
                type: string
              lastAppliedVersion:
                description: LastAppliedVersion is the version of the module, or the
                  revision of the source, that last succeeded.
                type: string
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
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
