---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.21.0
  name: clusterwatchrules.tideway.dev
spec:
  group: tideway.dev
  names:
    categories:
    - tideway
    kind: ClusterWatchRule
    listKind: ClusterWatchRuleList
    plural: clusterwatchrules
    singular: clusterwatchrule
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.targetRef.namespace
      name: Target Namespace
      type: string
    - jsonPath: .spec.targetRef.name
      name: Target
      type: string
    - jsonPath: .status.streams.summary
      name: Streams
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
        description: ClusterWatchRule selects cluster-scoped objects for a GitTarget.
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
            description: ClusterWatchRuleSpec selects cluster-scoped objects for a
              target.
            properties:
              rules:
                description: Rules select the objects. An object is mirrored if any
                  of them selects it.
                items:
                  description: ClusterResourceRule selects cluster-scoped objects
                    by type.
                  properties:
                    apiGroups:
                      description: 'APIGroups narrows the resources to these groups;
                        "" is the core group. Omitted: any.'
                      items:
                        maxLength: 253
                        pattern: ^(\*|[a-z0-9.-]*)$
                        type: string
                      maxItems: 100
                      type: array
                      x-kubernetes-list-type: atomic
                    apiVersions:
                      description: 'APIVersions narrows the versions that a type may
                        be read in. Omitted: the preferred one.'
                      items:
                        maxLength: 63
                        pattern: ^(\*|[a-z0-9-]+)$
                        type: string
                      maxItems: 20
                      type: array
                      x-kubernetes-list-type: atomic
                    exclude:
                      description: Exclude leaves objects out of this item of the
                        rule. An object that becomes excluded keeps its file.
                      items:
                        description: Exclusion names the objects that match all of
                          its lists. A list that is omitted matches everything.
                        minProperties: 1
                        properties:
                          apiGroups:
                            description: APIGroups are groups, or "*"; "" is the core
                              group.
                            items:
                              maxLength: 253
                              pattern: ^(\*|[a-z0-9.-]*)$
                              type: string
                            maxItems: 100
                            minItems: 1
                            type: array
                            x-kubernetes-list-type: atomic
                          names:
                            description: Names are globs, with "*", "?" and ranges
                              such as "[0-9]".
                            items:
                              maxLength: 253
                              pattern: ^([^\[\]\\/]|\[\^?([^\[\]\\/^-](-[^\[\]\\/-])?)+\])+$
                              type: string
                            maxItems: 100
                            minItems: 1
                            type: array
                            x-kubernetes-list-type: atomic
                          resources:
                            description: Resources are lowercase plurals such as "configmaps",
                              or "*".
                            items:
                              maxLength: 63
                              pattern: ^(\*|[a-z0-9-]+)$
                              type: string
                            maxItems: 100
                            minItems: 1
                            type: array
                            x-kubernetes-list-type: atomic
                        type: object
                      maxItems: 32
                      type: array
                      x-kubernetes-list-type: atomic
                    includeGenerated:
                      description: IncludeGenerated also mirrors the objects that
                        controllers and the cluster itself have made.
                      type: boolean
                    operations:
                      description: 'Operations are the changes that reach Git. Omitted:
                        all.'
                      items:
                        description: Operation is a type of change, or "*" for every
                          type.
                        enum:
                        - CREATE
                        - UPDATE
                        - DELETE
                        - '*'
                        type: string
                      maxItems: 4
                      type: array
                      x-kubernetes-list-type: atomic
                    resources:
                      description: |-
                        Resources are lowercase plurals such as "deployments", or "*" for the types that people author.
                        Subresources cannot be watched.
                      items:
                        maxLength: 63
                        type: string
                        x-kubernetes-validations:
                        - message: a resource is a lowercase plural such as deployments,
                            or *; its group goes in apiGroups, and subresources cannot
                            be watched
                          rule: self.matches(r'^(\*|[a-z0-9-]+)$')
                      maxItems: 100
                      minItems: 1
                      type: array
                      x-kubernetes-list-type: atomic
                    scope:
                      description: Scope can only be Cluster. Namespaced types belong
                        in a WatchRule.
                      enum:
                      - Cluster
                      type: string
                    selector:
                      description: Selector narrows the objects by their labels. An
                        object that stops matching keeps its file.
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
                  required:
                  - resources
                  type: object
                maxItems: 100
                minItems: 1
                type: array
                x-kubernetes-list-type: atomic
              suspend:
                description: Suspend stops mirroring the objects that no other rule
                  selects. Their files stay.
                type: boolean
              targetRef:
                description: TargetRef names a GitTarget.
                properties:
                  group:
                    enum:
                    - tideway.dev
                    type: string
                  kind:
                    enum:
                    - GitTarget
                    type: string
                  name:
                    description: Name of the GitTarget.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    type: string
                  namespace:
                    description: Namespace of the GitTarget.
                    maxLength: 63
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                    type: string
                required:
                - name
                - namespace
                type: object
            required:
            - rules
            - targetRef
            type: object
          status:
            default:
              observedGeneration: -1
            description: RuleStatus is the status of a WatchRule or a ClusterWatchRule.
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
              streams:
                description: Streams counts the types that the rule selects.
                properties:
                  blocked:
                    description: Blocked types cannot be read in at least one selected
                      namespace.
                    format: int32
                    type: integer
                  ready:
                    description: Ready types are watched, and their first list is
                      in Git.
                    format: int32
                    type: integer
                  replaying:
                    description: Replaying types are being listed, or their list is
                      on its way to Git.
                    format: int32
                    type: integer
                  summary:
                    description: Summary is "ready/total".
                    type: string
                  total:
                    description: Total is the number of watched types.
                    format: int32
                    type: integer
                required:
                - blocked
                - ready
                - replaying
                - summary
                - total
                type: object
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
