---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.21.0
  name: blueprints.tideway.dev
spec:
  group: tideway.dev
  names:
    categories:
    - tideway
    kind: Blueprint
    listKind: BlueprintList
    plural: blueprints
    singular: blueprint
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.clusterProviderRef.name
      name: Cluster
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
        description: Blueprint brings a cluster's platform up in order through Flux,
          upgrades it, and takes it down.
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
            description: BlueprintSpec declares the layers of a platform, and the
              clusters that get it.
            properties:
              approvedUpgrade:
                description: ApprovedUpgrade lets an upgrade prune. Set it to the
                  value of status.upgrade.approval.
                maxLength: 64
                type: string
              clusterProviderRef:
                description: ClusterProviderRef names the cluster of a Blueprint that
                  has no cluster selector.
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
              configMaps:
                additionalProperties:
                  additionalProperties:
                    type: string
                  type: object
                description: |-
                  ConfigMaps maps the name of each ConfigMap to its data. In the values, ${cluster.name} and ${cluster.labels.KEY} stand
                  for the name and the labels of the ClusterProvider.
                maxProperties: 32
                type: object
              deletionPolicy:
                default: Orphan
                description: DeletionPolicy says whether deleting the Blueprint takes
                  the platform down (Delete) or leaves it running (Orphan).
                enum:
                - Delete
                - Orphan
                type: string
              interval:
                default: 1m
                description: Interval is how often the hub checks the Secrets and
                  the health of the layers while the Blueprint is Ready.
                maxLength: 32
                pattern: ^([0-9]{1,5}(\.[0-9]{1,9})?(ms|s|m|h)){1,4}$
                type: string
                x-kubernetes-validations:
                - message: must be at least 1s
                  rule: duration(self) >= duration('1s')
              kustomizations:
                description: Kustomizations are the layers.
                items:
                  description: Layer is one part of a platform. It becomes a Flux
                    Kustomization on the spoke.
                  properties:
                    components:
                      description: Components are paths of kustomize components, relative
                        to Path.
                      items:
                        description: SourcePath is a folder in a source.
                        maxLength: 512
                        minLength: 1
                        type: string
                      maxItems: 32
                      type: array
                      x-kubernetes-list-type: atomic
                    decryption:
                      description: Decryption makes Flux decrypt the layer's files.
                      properties:
                        provider:
                          enum:
                          - sops
                          type: string
                        secretRef:
                          description: SecretRef names a Secret in the Blueprint's
                            namespace that holds the private keys.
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
                        serviceAccountName:
                          description: ServiceAccountName is an account in the namespace
                            of the Kustomizations with which Flux signs in to a cloud's
                            key service.
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                          type: string
                      required:
                      - provider
                      type: object
                    dependsOn:
                      description: DependsOn names the layers that are installed before
                        this layer, and deleted after it.
                      items:
                        description: LayerName is the name of a layer, which Flux
                          also puts into a label.
                        maxLength: 63
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                        type: string
                      maxItems: 32
                      type: array
                      x-kubernetes-list-type: set
                    destroy:
                      default: true
                      description: Destroy can be set to false to keep the layer,
                        and every layer that it depends on, when the Blueprint is
                        deleted.
                      type: boolean
                    destroyOnly:
                      description: |-
                        DestroyOnly makes the layer a deletion hook: it is applied only when the Blueprint is deleted, before any layer is
                        removed.
                      type: boolean
                    force:
                      description: Force lets Flux replace an object whose immutable
                        field has changed.
                      type: boolean
                    healthChecks:
                      description: |-
                        HealthChecks are objects that have to be ready before the layer is Ready. They may be objects that the layer does not
                        apply itself.
                      items:
                        description: HealthCheck names an object on the spoke, as
                          an entry of a Kustomization's spec.healthChecks does.
                        properties:
                          apiVersion:
                            maxLength: 317
                            type: string
                          kind:
                            maxLength: 63
                            minLength: 1
                            type: string
                          name:
                            maxLength: 253
                            minLength: 1
                            type: string
                          namespace:
                            description: NamespaceName is the name of a namespace.
                            maxLength: 63
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                            type: string
                        required:
                        - kind
                        - name
                        type: object
                      maxItems: 32
                      type: array
                      x-kubernetes-list-type: atomic
                    interval:
                      default: 10m
                      description: Interval is how often Flux corrects drift.
                      maxLength: 32
                      pattern: ^([0-9]{1,5}(\.[0-9]{1,9})?(ms|s|m|h)){1,4}$
                      type: string
                      x-kubernetes-validations:
                      - message: must be at least 1s
                        rule: duration(self) >= duration('1s')
                    labels:
                      additionalProperties:
                        type: string
                      description: Labels are set on the Kustomization.
                      maxProperties: 32
                      type: object
                    name:
                      description: LayerName is the name of a layer, which Flux also
                        puts into a label.
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    patches:
                      description: Patches are strategic merge or JSON patches.
                      items:
                        description: LayerPatch is a kustomize patch.
                        properties:
                          patch:
                            maxLength: 32768
                            minLength: 1
                            type: string
                          target:
                            description: PatchTarget selects objects as kustomize
                              does.
                            properties:
                              annotationSelector:
                                type: string
                              group:
                                type: string
                              kind:
                                type: string
                              labelSelector:
                                type: string
                              name:
                                type: string
                              namespace:
                                type: string
                              version:
                                type: string
                            type: object
                        required:
                        - patch
                        type: object
                      maxItems: 32
                      type: array
                      x-kubernetes-list-type: atomic
                    path:
                      description: 'Path is the layer''s folder in the source. Omitted:
                        the root.'
                      maxLength: 512
                      minLength: 1
                      type: string
                    prune:
                      description: |-
                        Prune can be set to false, so that none of the layer's objects is ever deleted: not when it leaves the source, not when
                        the layer is removed, and not when the Blueprint is deleted. Omitted: true.
                      type: boolean
                    retryInterval:
                      description: 'RetryInterval is how soon Flux tries a failed
                        layer again. Omitted: 30s.'
                      maxLength: 32
                      pattern: ^([0-9]{1,5}(\.[0-9]{1,9})?(ms|s|m|h)){1,4}$
                      type: string
                      x-kubernetes-validations:
                      - message: must be at least 1s
                        rule: duration(self) >= duration('1s')
                    source:
                      description: Source is the name of one of the sources.
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    substituteFrom:
                      description: SubstituteFrom are ConfigMaps and Secrets on the
                        spoke with more variables, such as the Blueprint's own.
                      items:
                        description: SubstituteReference names a ConfigMap or a Secret
                          in the Kustomization's namespace on the spoke.
                        properties:
                          kind:
                            enum:
                            - ConfigMap
                            - Secret
                            type: string
                          name:
                            description: ObjectName is the name of a Kubernetes object
                              in a reference.
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                            type: string
                          optional:
                            type: boolean
                        required:
                        - kind
                        - name
                        type: object
                      maxItems: 16
                      type: array
                      x-kubernetes-list-type: atomic
                    substitutions:
                      additionalProperties:
                        type: string
                      description: |-
                        Substitutions are the variables that Flux substitutes after the build. In the values, ${cluster.name} and
                        ${cluster.labels.KEY} stand for the name and the labels of the ClusterProvider.
                      maxProperties: 100
                      type: object
                    targetNamespace:
                      description: TargetNamespace is set on all of the layer's objects.
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    timeout:
                      default: 5m
                      description: Timeout is how long the layer's objects may take
                        to become ready, or to be deleted. Flux treats less than 30s
                        as 30s.
                      maxLength: 32
                      pattern: ^([0-9]{1,5}(\.[0-9]{1,9})?(ms|s|m|h)){1,4}$
                      type: string
                      x-kubernetes-validations:
                      - message: must be at least 1s
                        rule: duration(self) >= duration('1s')
                    wait:
                      default: true
                      description: Wait makes the layer Ready only once its objects
                        are ready.
                      type: boolean
                  required:
                  - name
                  - source
                  type: object
                  x-kubernetes-validations:
                  - message: 'a destroyOnly layer cannot have destroy: false'
                    rule: '!has(self.destroyOnly) || !self.destroyOnly || !has(self.destroy)
                      || self.destroy'
                maxItems: 100
                minItems: 1
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              maxConcurrent:
                anyOf:
                - type: integer
                - type: string
                description: |-
                  MaxConcurrent is how many clusters of a wave may change at a time, unless the wave has its own limit: a number, or a
                  percentage that is rounded up. Omitted: 10%.
                x-kubernetes-int-or-string: true
                x-kubernetes-validations:
                - message: maxConcurrent must be a number from 1, or from 1% to 100%
                  rule: 'type(self) == int ? self > 0 : self.matches(''^([1-9][0-9]?|100)%$'')'
              namespace:
                description: |-
                  Namespace is the namespace on the spoke that holds Flux's objects. Omitted: the namespace of the Blueprint. Any other
                  namespace can only be used with the provider's own identity.
                maxLength: 63
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                type: string
                x-kubernetes-validations:
                - message: namespace is immutable
                  rule: self == oldSelf
              onFailure:
                description: 'OnFailure says whether a revision that fails is only
                  stopped (Halt), or also taken back (Rollback). Omitted: Halt.'
                enum:
                - Halt
                - Rollback
                type: string
              revision:
                description: Revision is set by the fleet Blueprint that has created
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
              secrets:
                description: Secrets are copied to the spoke.
                items:
                  description: PlacedSecret copies a Secret from the Blueprint's namespace
                    to the spoke.
                  properties:
                    name:
                      description: Name is the name of the copies on the spoke.
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                      type: string
                    namespaces:
                      description: |-
                        Namespaces are the namespaces on the spoke that get a copy, each as soon as it exists. Omitted: the Blueprint's
                        namespace on the spoke.
                      items:
                        description: NamespaceName is the name of a namespace.
                        maxLength: 63
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                        type: string
                      maxItems: 32
                      type: array
                      x-kubernetes-list-type: set
                    secretRef:
                      description: 'SecretRef names the original. Omitted: the Secret
                        with the same name.'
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
                  required:
                  - name
                  type: object
                maxItems: 32
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              serviceAccountName:
                description: ServiceAccountName is the account that the hub and Flux
                  act as, in the spoke's namespace that is named like the Blueprint's
                  own.
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                type: string
              sources:
                description: Sources hold the layers' manifests. A change of their
                  names, URLs, refs or CRDs is an upgrade.
                items:
                  description: BlueprintSource becomes a GitRepository or, with an
                    oci:// URL, an OCIRepository.
                  properties:
                    certSecretRef:
                      description: CertSecretRef names a Secret in the Blueprint's
                        namespace with ca.crt, tls.crt and tls.key for a registry.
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
                    crds:
                      description: CRDs are folders that are applied before all layers,
                        and whose objects are never deleted.
                      items:
                        description: SourcePath is a folder in a source.
                        maxLength: 512
                        minLength: 1
                        type: string
                      maxItems: 8
                      type: array
                      x-kubernetes-list-type: set
                    insecure:
                      description: Insecure uses plain HTTP for a registry.
                      type: boolean
                    interval:
                      default: 1m
                      description: |-
                        Interval is how often Flux fetches the source. For a Git source that is pinned to a commit, the default is replaced
                        with a long interval, because Flux clones the whole history each time.
                      maxLength: 32
                      pattern: ^([0-9]{1,5}(\.[0-9]{1,9})?(ms|s|m|h)){1,4}$
                      type: string
                      x-kubernetes-validations:
                      - message: must be at least 1s
                        rule: duration(self) >= duration('1s')
                    labels:
                      additionalProperties:
                        type: string
                      description: Labels are set on the GitRepository or the OCIRepository.
                      maxProperties: 32
                      type: object
                    name:
                      maxLength: 55
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    provider:
                      description: 'Provider is how Flux signs in to the host. Omitted:
                        generic, which uses only secretRef.'
                      enum:
                      - generic
                      - aws
                      - azure
                      - gcp
                      - github
                      maxLength: 7
                      type: string
                    ref:
                      description: 'Ref picks a revision, as it does in Flux. Omitted:
                        the branch master, or the tag latest.'
                      properties:
                        branch:
                          maxLength: 255
                          type: string
                        commit:
                          maxLength: 64
                          type: string
                        digest:
                          maxLength: 255
                          type: string
                        name:
                          maxLength: 255
                          type: string
                        semver:
                          maxLength: 255
                          type: string
                        tag:
                          maxLength: 255
                          type: string
                      type: object
                    secretRef:
                      description: |-
                        SecretRef names a Secret in the Blueprint's namespace that holds the source's credentials, under the keys that Flux
                        reads.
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
                      description: URL starts with https://, http://, ssh:// or oci://.
                      maxLength: 512
                      type: string
                    verify:
                      description: Verify makes Flux check signatures.
                      properties:
                        matchOIDCIdentity:
                          description: MatchOIDCIdentity lists the identities that
                            may have signed an OCI artifact without a key.
                          items:
                            description: OIDCIdentity matches the certificate of a
                              keyless signature with two regular expressions.
                            properties:
                              issuer:
                                maxLength: 512
                                type: string
                              subject:
                                maxLength: 512
                                type: string
                            required:
                            - issuer
                            - subject
                            type: object
                          maxItems: 16
                          type: array
                          x-kubernetes-list-type: atomic
                        mode:
                          description: 'Mode says which Git objects have to be signed.
                            Omitted: HEAD.'
                          enum:
                          - head
                          - HEAD
                          - Tag
                          - TagAndHEAD
                          type: string
                        provider:
                          description: 'Provider is the tool that has signed an OCI
                            artifact. Omitted: cosign.'
                          enum:
                          - cosign
                          - notation
                          type: string
                        secretRef:
                          description: SecretRef names a Secret in the Blueprint's
                            namespace that holds the trusted public keys.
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
                        trustedRootSecretRef:
                          description: TrustedRootSecretRef names a Secret in the
                            Blueprint's namespace that holds Sigstore's trusted_root.json.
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
                      type: object
                  required:
                  - name
                  - url
                  type: object
                  x-kubernetes-validations:
                  - message: branch, commit and name are refs of Git, and digest is
                      one of OCI
                    rule: '!has(self.ref) || (self.url.startsWith(''oci://'') ? !has(self.ref.branch)
                      && !has(self.ref.commit) && !has(self.ref.name) : !has(self.ref.digest))'
                  - message: insecure goes with an oci:// URL
                    rule: '!has(self.insecure) || !self.insecure || self.url.startsWith(''oci://'')'
                  - message: url must be https://, http://, ssh:// or oci:// with
                      a host and a path; credentials go in secretRef
                    rule: 'self.url.matches(''^((https?|oci)://|ssh://([^/@: ]+@)?)[^/@
                      ]+/[^ ]+$'')'
                  - message: certSecretRef goes with an oci:// URL; for Git, put ca.crt,
                      tls.crt and tls.key into the Secret of secretRef
                    rule: '!has(self.certSecretRef) || self.url.startsWith(''oci://'')'
                  - message: the provider github is for Git, and gcp is for OCI
                    rule: '!has(self.provider) || self.provider != (self.url.startsWith(''oci://'')
                      ? ''github'' : ''gcp'')'
                  - message: verify takes mode and needs secretRef for Git; provider,
                      matchOIDCIdentity and trustedRootSecretRef are for OCI
                    rule: '!has(self.verify) || (self.url.startsWith(''oci://'') ?
                      !has(self.verify.mode) : has(self.verify.secretRef) && !has(self.verify.provider)
                      && !has(self.verify.matchOIDCIdentity) && !has(self.verify.trustedRootSecretRef))'
                maxItems: 16
                minItems: 1
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              suspend:
                description: Suspend stops all of the hub's writes to the spoke for
                  this Blueprint. Flux keeps reconciling the layers.
                type: boolean
              waitForNodes:
                description: WaitForNodes names the nodes that have to be Ready before
                  the first install.
                items:
                  description: ObjectName is the name of a Kubernetes object in a
                    reference.
                  maxLength: 253
                  pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                  type: string
                maxItems: 100
                type: array
                x-kubernetes-list-type: set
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
            - kustomizations
            - sources
            type: object
            x-kubernetes-validations:
            - message: set either clusterProviderRef or clusterSelector
              rule: has(self.clusterProviderRef) != has(self.clusterSelector)
            - message: a Blueprint cannot change between clusterProviderRef and clusterSelector
              rule: has(self.clusterProviderRef) == has(oldSelf.clusterProviderRef)
            - message: namespace is immutable
              rule: has(self.__namespace__) == has(oldSelf.__namespace__)
            - message: waves and onFailure go with clusterSelector, and revision does
                not
              rule: 'has(self.clusterSelector) ? !has(self.revision) : !has(self.waves)
                && !has(self.onFailure)'
          status:
            default:
              observedGeneration: -1
            description: BlueprintStatus reports the state of each layer or, for a
              Blueprint with a cluster selector, of the clusters.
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
              deadline:
                description: Deadline is when the layers that are still not Ready
                  count as failed.
                format: date-time
                type: string
              health:
                description: Health is kept for the fleet Blueprint that has created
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
              lastAppliedVersion:
                description: LastAppliedVersion names the sources, as name@ref, with
                  which all layers were last Ready.
                type: string
              lastFailure:
                description: LastFailure is the reason of the latest failure. It is
                  cleared when the Blueprint is Ready again.
                type: string
              lastHandledReconcileAt:
                description: |-
                  LastHandledReconcileAt holds the value of the most recent
                  reconcile request value, so a change of the annotation value
                  can be detected.
                type: string
              layers:
                description: Layers are in the order in which they come up.
                items:
                  description: LayerStatus is the state of one layer on one cluster.
                  properties:
                    dependsOn:
                      items:
                        type: string
                      type: array
                      x-kubernetes-list-type: atomic
                    message:
                      description: Message says what the layer is waiting for, or
                        quotes the cause of its failure from Flux.
                      type: string
                    name:
                      type: string
                    objects:
                      description: Objects is the number of objects in the inventory
                        of the layer's Kustomization.
                      format: int32
                      type: integer
                    revision:
                      description: Revision is the revision that the layer's source
                        has fetched.
                      type: string
                    state:
                      description: LayerState is the state of a layer on one cluster.
                      type: string
                  required:
                  - name
                  - state
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              observedGeneration:
                description: ObservedGeneration is the generation that this status
                  describes.
                format: int64
                type: integer
              rollout:
                description: |-
                  Rollout summarizes the clusters of a cluster selector. Each cluster has a Blueprint of its own, whose status has the
                  other fields.
                properties:
                  blocked:
                    description: Blocked lists the first 100 problems that stop the
                      rollout until someone acts, sorted by wave and cluster.
                    items:
                      description: Blockage is a problem that stops a part of the
                        rollout.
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
                          description: Source is a GitRepository as namespace/name,
                            or another kind of source as kind/namespace/name.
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
                  failed:
                    description: Failed lists the first 20 failed clusters, with the
                      cause.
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
                    description: FailedClusters is the number of clusters on which
                      the rollout has failed or cannot start.
                    format: int32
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
                    description: Revisions lists the last 10 revisions, and older
                      revisions that a wave or a cluster still needs, newest last.
                    items:
                      description: Revision is one state of all that decides what
                        the clusters of a BundleRelease or a Blueprint get.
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
                          description: ExpeditedBy names who has let the revision
                            skip the soaks and the windows.
                          type: string
                        firstSeen:
                          format: date-time
                          type: string
                        generation:
                          description: Generation is the generation of the spec from
                            which the revision was made.
                          format: int64
                          type: integer
                        id:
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
                      - firstSeen
                      - id
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  updatedClusters:
                    default: 0
                    description: UpdatedClusters is the number of selected clusters
                      that the latest revision has reached.
                    format: int32
                    type: integer
                  waves:
                    items:
                      description: RevisionWave is the progress of one wave of a BundleRelease
                        or a Blueprint.
                      properties:
                        approvedBy:
                          description: ApprovedBy names who has approved Revision
                            for this wave.
                          type: string
                        awaitingApproval:
                          description: AwaitingApproval is the newest revision that
                            the wave could take if it had a ReleaseApproval.
                          type: string
                        checks:
                          description: Checks has the latest result of each check,
                            while the checks run.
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
                          description: OpensAt is when the wave's windows next allow
                            a change. It is set while a cluster is waiting for that.
                          format: date-time
                          type: string
                        passed:
                          description: Passed lists the last 10 revisions that have
                            completed their soak in this wave, newest last.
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
                            description: RevisionClusters lists the clusters that
                              have one revision. A status names at most 5,000 clusters
                              in all.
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
                          description: SoakingSince is the time since which every
                            cluster of the wave has been seen healthy with Revision.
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
              upgrade:
                description: Upgrade is set while an upgrade is running or is waiting
                  for approval.
                properties:
                  approval:
                    description: Approval is the value to put in spec.approvedUpgrade.
                      It is set while the upgrade waits for approval.
                    type: string
                  prunes:
                    description: Prunes are the layers, Secrets and ConfigMaps that
                      the upgrade has yet to delete, as kind/namespace/name.
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: atomic
                  to:
                    description: To names the new sources, as name@ref.
                    type: string
                required:
                - to
                type: object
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
