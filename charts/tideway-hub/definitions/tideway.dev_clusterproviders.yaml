---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.21.0
  name: clusterproviders.tideway.dev
spec:
  group: tideway.dev
  names:
    categories:
    - tideway
    kind: ClusterProvider
    listKind: ClusterProviderList
    plural: clusterproviders
    singular: clusterprovider
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.kubernetesVersion
      name: Version
      type: string
    - jsonPath: .status.clusterID
      name: Cluster ID
      priority: 1
      type: string
    - jsonPath: .status.shard
      name: Shard
      priority: 1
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
        description: ClusterProvider registers a cluster with the hub.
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
            default: {}
            description: ClusterProviderSpec says how a cluster is reached and who
              may mirror it or write to it.
            properties:
              agent:
                description: Agent reaches the cluster through an agent that runs
                  there and dials the hub.
                type: object
              allowSourceNamespaceOverride:
                description: |-
                  AllowSourceNamespaceOverride lets every allowed hub namespace watch any namespace of the cluster, and not only the
                  namespace with the same name. On a shared cluster, use grants instead.
                type: boolean
              allowedNamespaces:
                description: |-
                  AllowedNamespaces are the hub namespaces whose targets may mirror this cluster,
                  sensitive and cluster-scoped types included. Omitted: none.
                properties:
                  names:
                    description: Names lists admitted namespaces. They need not exist
                      yet.
                    items:
                      description: NamespaceName is the name of a namespace.
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    maxItems: 1000
                    type: array
                    x-kubernetes-list-type: set
                  selector:
                    description: Selector admits namespaces by their labels.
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
                type: object
              approval:
                description: Approval decides whether the cluster is dialled. Omitted
                  counts as Approved.
                enum:
                - Approved
                - Pending
                - Revoked
                type: string
              attribution:
                description: Attribution makes the person who has made a change the
                  author of its commit.
                properties:
                  auditRoute:
                    description: 'AuditRoute is the last part of the URL that the
                      API server posts its audit events to. Omitted: the provider''s
                      name.'
                    maxLength: 247
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    type: string
                  emailKey:
                    description: EmailKey is the key of user.extra that holds a person's
                      address.
                    maxLength: 253
                    type: string
                  enabled:
                    description: Enabled makes each change wait briefly for the audit
                      event or the admission review that names its author.
                    type: boolean
                  nameKey:
                    description: 'NameKey is the key of user.extra that holds a person''s
                      display name. Omitted: the username is shown.'
                    maxLength: 253
                    type: string
                  source:
                    default: Audit
                    description: |-
                      Source is Audit for the API server's audit events, or Admission for the webhook that tideway join --authors and
                      tideway invite --authors install.
                    enum:
                    - Audit
                    - Admission
                    type: string
                type: object
              burst:
                default: 100
                description: Burst is the number of requests that may exceed QPS at
                  once.
                format: int32
                minimum: 1
                type: integer
              delivery:
                description: 'Delivery says who may deliver to the cluster. Omitted:
                  nobody.'
                properties:
                  allowWavefront:
                    description: AllowWavefront lets Wavefronts read Flux's objects
                      on the cluster, and pin its GitRepositories, with the provider's
                      own rights.
                    type: boolean
                  allowedNamespaces:
                    description: |-
                      AllowedNamespaces are the hub namespaces whose releases may write to the cluster, each as a ServiceAccount in the
                      cluster's namespace of the same name. Omitted: none.
                    properties:
                      names:
                        description: Names lists admitted namespaces. They need not
                          exist yet.
                        items:
                          description: NamespaceName is the name of a namespace.
                          maxLength: 63
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          type: string
                        maxItems: 1000
                        type: array
                        x-kubernetes-list-type: set
                      selector:
                        description: Selector admits namespaces by their labels.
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
                    type: object
                  providerIdentityNamespaces:
                    description: |-
                      ProviderIdentityNamespaces are the allowed namespaces whose releases may omit the ServiceAccount, and then write with
                      the provider's own rights. Omitted: none.
                    properties:
                      names:
                        description: Names lists admitted namespaces. They need not
                          exist yet.
                        items:
                          description: NamespaceName is the name of a namespace.
                          maxLength: 63
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          type: string
                        maxItems: 1000
                        type: array
                        x-kubernetes-list-type: set
                      selector:
                        description: Selector admits namespaces by their labels.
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
                    type: object
                type: object
              grants:
                description: |-
                  Grants each let some hub namespaces watch some namespaces of the cluster. A namespace that holds a grant need not be in
                  allowedNamespaces.
                items:
                  description: Grant is the most that some hub namespaces may see
                    of a cluster.
                  properties:
                    clusterScoped:
                      description: ClusterScoped lets the holders watch cluster-scoped
                        types.
                      type: boolean
                    holds:
                      description: |-
                        Holds lets the holders' GitTargets keep Flux from reverting the objects that they may watch. A grant with secrets
                        allows that too.
                      type: boolean
                    matchLabelKeys:
                      description: MatchLabelKeys are labels that the hub namespace
                        and the source namespace must both carry, with equal values.
                      items:
                        maxLength: 317
                        minLength: 1
                        type: string
                      maxItems: 16
                      type: array
                      x-kubernetes-list-type: set
                    namespaces:
                      description: Namespaces are the hub namespaces that hold the
                        grant.
                      properties:
                        names:
                          description: Names lists admitted namespaces. They need
                            not exist yet.
                          items:
                            description: NamespaceName is the name of a namespace.
                            maxLength: 63
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                            type: string
                          maxItems: 1000
                          type: array
                          x-kubernetes-list-type: set
                        selector:
                          description: Selector admits namespaces by their labels.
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
                      type: object
                    secrets:
                      description: Secrets lets the holders watch Secrets and other
                        sensitive types.
                      type: boolean
                    sourceNamespaces:
                      description: 'SourceNamespaces are the namespaces of the cluster
                        that the holders may watch. Omitted: none.'
                      properties:
                        names:
                          description: Names lists admitted namespaces. They need
                            not exist yet.
                          items:
                            description: NamespaceName is the name of a namespace.
                            maxLength: 63
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                            type: string
                          maxItems: 1000
                          type: array
                          x-kubernetes-list-type: set
                        selector:
                          description: Selector admits namespaces by their labels.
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
                      type: object
                  required:
                  - namespaces
                  type: object
                maxItems: 256
                type: array
                x-kubernetes-list-type: atomic
              inCluster:
                description: InCluster is the hub cluster itself, read with the hub's
                  own credentials.
                type: object
              kubeConfig:
                description: KubeConfig reaches the cluster through a kubeconfig in
                  a Secret.
                properties:
                  secretRef:
                    description: SecretRef names a Secret in the hub's own namespace.
                    properties:
                      group:
                        enum:
                        - ""
                        type: string
                      key:
                        description: 'Key holds the kubeconfig. Omitted: the first
                          of value, value.yaml, kubeconfig and config.'
                        maxLength: 253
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
                - secretRef
                type: object
              qps:
                default: 50
                description: QPS limits the list requests per second to this cluster.
                format: int32
                minimum: 1
                type: integer
              suspend:
                description: Suspend disconnects the cluster and pauses its targets.
                  Their files stay.
                type: boolean
            type: object
            x-kubernetes-validations:
            - message: set only one of kubeConfig, agent and inCluster
              rule: '[has(self.kubeConfig), has(self.agent), has(self.inCluster)].filter(x,
                x).size() <= 1'
            - message: 'the way a cluster is reached is immutable: create another
                ClusterProvider'
              rule: has(self.kubeConfig) == has(oldSelf.kubeConfig) && has(self.agent)
                == has(oldSelf.agent)
            - message: approval cannot be removed once it is set
              rule: has(self.approval) || !has(oldSelf.approval)
          status:
            default:
              observedGeneration: -1
            description: ClusterProviderStatus is what the hub knows of a cluster.
            properties:
              clusterID:
                description: |-
                  ClusterID is the UID of the namespace kube-system or, without the right to read it,
                  a fingerprint of the server's address and CA.
                type: string
              clusterIDAcceptedAt:
                description: |-
                  ClusterIDAcceptedAt is when the annotation tideway.dev/accept-cluster-id came to name this cluster. The cluster takes
                  over the mirrored folders that another cluster had at that time.
                format: date-time
                type: string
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
              credentialExpiresAt:
                description: CredentialExpiresAt is when the hub's token or certificate
                  for the cluster expires, if the credential says so.
                format: date-time
                type: string
              kubernetesVersion:
                description: KubernetesVersion is the version of the cluster's API
                  server.
                type: string
              lastHandledReconcileAt:
                description: |-
                  LastHandledReconcileAt holds the value of the most recent
                  reconcile request value, so a change of the annotation value
                  can be detected.
                type: string
              nodes:
                description: Nodes counts the cluster's nodes, if the hub may list
                  them.
                properties:
                  ready:
                    format: int32
                    type: integer
                  total:
                    format: int32
                    type: integer
                required:
                - ready
                - total
                type: object
              observedGeneration:
                description: ObservedGeneration is the generation that this status
                  describes.
                format: int64
                type: integer
              policies:
                description: Policies names the first 20 ClusterPolicies that apply
                  to the cluster.
                items:
                  type: string
                maxItems: 20
                type: array
                x-kubernetes-list-type: atomic
              policyCount:
                description: PolicyCount is the number of ClusterPolicies that apply
                  to the cluster.
                format: int32
                type: integer
              shard:
                description: |-
                  Shard is the shard that runs the cluster. After a change of the label tideway.dev/shard, it changes once the old shard
                  has handed the cluster over.
                type: string
            type: object
        type: object
        x-kubernetes-validations:
        - message: 'set spec.kubeConfig, spec.agent or spec.inCluster: only the provider
            named default may omit all'
          rule: has(self.spec.kubeConfig) || has(self.spec.agent) || has(self.spec.inCluster)
            || self.metadata.name == 'default'
    served: true
    storage: true
    subresources:
      status: {}
