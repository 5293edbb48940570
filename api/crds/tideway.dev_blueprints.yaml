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
                  MaxConcurrent is how many of the selected clusters may change at a time: a number, or a percentage that is rounded up.
                  Omitted: 10%.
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
                      description: Interval is how often Flux fetches the source.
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
                  readyClusters:
                    default: 0
                    description: ReadyClusters is the number of updated clusters that
                      are Ready.
                    format: int32
                    type: integer
                  updatedClusters:
                    default: 0
                    description: UpdatedClusters is the number of selected clusters
                      that the rollout has reached.
                    format: int32
                    type: integer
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
