---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.21.0
  name: fleettargets.tideway.dev
spec:
  group: tideway.dev
  names:
    categories:
    - tideway
    kind: FleetTarget
    listKind: FleetTargetList
    plural: fleettargets
    singular: fleettarget
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.clusters
      name: Clusters
      type: integer
    - jsonPath: .status.objects
      name: Objects
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Complete")].status
      name: Complete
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
        description: FleetTarget creates a GitTarget and its rules for every cluster
          that it selects.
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
            description: FleetTargetSpec says what to mirror from each selected cluster.
            properties:
              clusterRules:
                description: ClusterRules are the items of each cluster's ClusterWatchRule.
                  They need a grant with clusterScoped.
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
              clusterSelector:
                description: ClusterSelector selects ClusterProviders by their labels,
                  among those that admit this namespace. {} selects them all.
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
              rules:
                description: |-
                  Rules are the items of each cluster's WatchRule. If the namespace holds a grant, an omitted sourceNamespace means every
                  namespace that the grant admits.
                items:
                  description: NamespacedResourceRule selects objects by type and
                    namespace.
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
                    sourceNamespace:
                      description: |-
                        SourceNamespace is the namespace to watch on the cluster, or "*" for every namespace that the target admits. Omitted:
                        the namespace named like the rule's.
                      maxLength: 63
                      pattern: ^(\*|[a-z0-9]([-a-z0-9]*[a-z0-9])?)$
                      type: string
                  required:
                  - resources
                  type: object
                maxItems: 100
                minItems: 1
                type: array
                x-kubernetes-list-type: atomic
              suspend:
                description: Suspend suspends every target.
                type: boolean
              template:
                description: Template is the spec of each cluster's GitTarget.
                properties:
                  allowedSourceNamespaces:
                    description: |-
                      AllowedSourceNamespaces are the namespaces of the cluster that rules may watch. Omitted: every namespace that a grant
                      admits or, without a grant, the namespace named like the FleetTarget's. If it is set, it has to admit that namespace
                      too.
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
                  applied:
                    description: |-
                      Applied says whether Flux or Argo CD applies the folder to a cluster. In such a folder, a change that brings a new
                      credential is refused. Omitted: the hub looks for a Kustomization or an Application of the folder on the mirrored cluster.
                    type: boolean
                  branch:
                    description: Branch is the branch to write. If it does not exist,
                      it is created from the default branch.
                    maxLength: 200
                    minLength: 1
                    type: string
                    x-kubernetes-validations:
                    - message: branch must be a valid Git branch name, without refs/heads/
                      rule: '!self.matches(r''[[:cntrl:] ~^:?*\[\\]|\.\.|@\{|//|^[-/]|[./]$|(^|/)\.|\.lock(/|$)|^(@|HEAD)$|^refs/'')'
                    - message: branch is immutable
                      rule: self == oldSelf
                  encryption:
                    description: |-
                      Encryption lets sensitive objects and credentials be mirrored. Without it, sensitive objects are skipped, and the
                      credentials in other objects are withheld.
                    properties:
                      age:
                        default: {}
                        description: Age says who can decrypt.
                        properties:
                          enabled:
                            default: true
                            description: Enabled turns encryption on. If it is false,
                              sensitive objects are not written to Git.
                            type: boolean
                          recipients:
                            description: Recipients can decrypt the files.
                            properties:
                              extractFromSecret:
                                description: ExtractFromSecret adds the public keys
                                  of the identities in the Secret.
                                type: boolean
                              generateWhenMissing:
                                description: |-
                                  GenerateWhenMissing puts a new identity in the Secret if it has none, and implies ExtractFromSecret.
                                  Back that Secret up: without it, the files cannot be decrypted.
                                type: boolean
                              publicKeys:
                                description: PublicKeys are X25519 recipients, which
                                  start with age1.
                                items:
                                  maxLength: 256
                                  type: string
                                maxItems: 64
                                type: array
                                x-kubernetes-list-type: atomic
                            type: object
                        type: object
                      provider:
                        default: sops
                        description: Provider can only be sops.
                        enum:
                        - sops
                        type: string
                      secretRef:
                        description: SecretRef names a Secret with age identities
                          under keys that end in .agekey.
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
                    x-kubernetes-validations:
                    - message: extractFromSecret and generateWhenMissing need secretRef
                      rule: has(self.secretRef) || !has(self.age) || !has(self.age.recipients)
                        || !(self.age.recipients.?extractFromSecret.orValue(false)
                        || self.age.recipients.?generateWhenMissing.orValue(false))
                  gitEdits:
                    default: Revert
                    description: |-
                      GitEdits says what happens when someone else changes a document in Git. With Keep, the edit stands until
                      its object next changes in the cluster. With Revert, the cluster's state is written back.
                    enum:
                    - Keep
                    - Revert
                    type: string
                  ignoreFields:
                    description: IgnoreFields are left out of Git.
                    items:
                      description: IgnoredFields names fields of one kind.
                      properties:
                        group:
                          description: 'Group of the kind, or "*" for any. Omitted:
                            the core group.'
                          maxLength: 253
                          pattern: ^(\*|[a-z0-9.-]*)$
                          type: string
                        kind:
                          description: Kind, such as Deployment, or "*" for any.
                          maxLength: 63
                          pattern: ^(\*|[A-Za-z][A-Za-z0-9-]*)$
                          type: string
                        paths:
                          description: Paths are JSON pointers, such as /spec/replicas.
                            Within a key, "/" is written "~1" and "~" is written "~0".
                          items:
                            maxLength: 512
                            type: string
                            x-kubernetes-validations:
                            - message: a path is a JSON pointer such as /spec/replicas,
                                with ~1 for a slash in a key
                              rule: self.matches('^(/([^~/]|~[01])*)+$')
                            - message: what identifies an object cannot be ignored
                              rule: '!(self in [''/apiVersion'', ''/kind'', ''/metadata'',
                                ''/metadata/name'', ''/metadata/namespace''])'
                          maxItems: 32
                          minItems: 1
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - kind
                      - paths
                      type: object
                    maxItems: 64
                    type: array
                    x-kubernetes-list-type: atomic
                  includeNamespaces:
                    default: true
                    description: IncludeNamespaces also mirrors the Namespace object
                      of each watched namespace, where it can be read.
                    type: boolean
                  keepStatus:
                    description: KeepStatus names the parts of objects' statuses that
                      are recorded and restored, such as the id of a cloud resource.
                    items:
                      description: KeptStatus names parts of the status of one kind.
                      properties:
                        group:
                          description: 'Group of the kind, or "*" for any. Omitted:
                            the core group.'
                          maxLength: 253
                          pattern: ^(\*|[a-z0-9.-]*)$
                          type: string
                        kind:
                          description: Kind, such as Deployment, or "*" for any.
                          maxLength: 63
                          pattern: ^(\*|[A-Za-z][A-Za-z0-9-]*)$
                          type: string
                        paths:
                          description: Paths are JSON pointers that start with /status,
                            such as /status/id. A pointer into a list keeps the whole
                            list.
                          items:
                            maxLength: 512
                            type: string
                            x-kubernetes-validations:
                            - message: a path is a JSON pointer into the status, such
                                as /status/id
                              rule: self.matches('^/status(/([^~/]|~[01])+)*$')
                          maxItems: 32
                          minItems: 1
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - kind
                      - paths
                      type: object
                    maxItems: 64
                    type: array
                    x-kubernetes-list-type: atomic
                  path:
                    description: Path is each cluster's folder in the repository.
                      It holds {cluster}, which stands for the ClusterProvider's name.
                    maxLength: 255
                    minLength: 1
                    type: string
                    x-kubernetes-validations:
                    - message: path must hold {cluster}, so that each cluster has
                        a folder of its own
                      rule: self.contains('{cluster}')
                    - message: 'path must be relative to the repository''s root: remove
                        the leading slash'
                      rule: '!self.startsWith(''/'')'
                    - message: path must not contain '..'
                      rule: '!self.matches(r''(^|/)\.\.(/|$)'')'
                    - message: path must not contain .git or another name that Git
                        or Tideway reserves
                      rule: '!self.matches(r''(?i)(^|/)(\.git|\.gitmodules|\.gitattributes|\.tideway|gi[^/]*~[0-9]+)[.
                        ]*(/|$)'')'
                    - message: path must use forward slashes, and hold no control
                        characters and none of <>:"|?*
                      rule: '!self.matches(r''[\p{C}\\<>:"|?*]'')'
                    - message: path is immutable
                      rule: self == oldSelf
                  placement:
                    description: Placement says where new documents go. A document
                      that exists stays where it is.
                    properties:
                      byType:
                        additionalProperties:
                          description: PathTemplate is a path with variables in braces.
                            Empty segments drop out.
                          maxLength: 512
                          type: string
                        description: ByType is keyed by [group/]version/resource,
                          such as v1/configmaps or apps/v1/deployments.
                        maxProperties: 256
                        type: object
                      default:
                        description: Default is the template for the types that byType
                          does not list.
                        maxLength: 512
                        type: string
                    type: object
                  plaintext:
                    description: Plaintext names the values that look like credentials
                      and are none. It never applies to a Secret.
                    items:
                      description: PlaintextValues names values of one kind that are
                        written to Git in the clear, although they look like credentials.
                      properties:
                        group:
                          description: 'Group of the kind, or "*" for any. Omitted:
                            the core group.'
                          maxLength: 253
                          pattern: ^(\*|[a-z0-9.-]*)$
                          type: string
                        kind:
                          description: Kind, such as Deployment, or "*" for any.
                          maxLength: 63
                          pattern: ^(\*|[A-Za-z][A-Za-z0-9-]*)$
                          type: string
                        names:
                          description: 'Names are the names of the objects, as globs.
                            Omitted: every object of the kind.'
                          items:
                            maxLength: 253
                            pattern: ^([^\[\]\\/]|\[\^?([^\[\]\\/^-](-[^\[\]\\/-])?)+\])+$
                            type: string
                          maxItems: 32
                          type: array
                          x-kubernetes-list-type: atomic
                        paths:
                          description: |-
                            Paths are JSON pointers, such as /data/sample-token. A pointer covers all values below it, and "*" stands for any
                            one key or index. Omitted: every value of the objects.
                          items:
                            maxLength: 512
                            type: string
                            x-kubernetes-validations:
                            - message: a path is a JSON pointer such as /data/sample-token,
                                with ~1 for a slash in a key
                              rule: self.matches('^(/([^~/]|~[01])*)+$')
                          maxItems: 32
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - kind
                      type: object
                    maxItems: 64
                    type: array
                    x-kubernetes-list-type: atomic
                  providerRef:
                    description: ProviderRef names the repository, through a GitProvider
                      in this namespace.
                    properties:
                      group:
                        enum:
                        - tideway.dev
                        type: string
                      kind:
                        enum:
                        - GitProvider
                        type: string
                      name:
                        description: Name of the GitProvider.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                    required:
                    - name
                    type: object
                    x-kubernetes-validations:
                    - message: providerRef is immutable
                      rule: self.name == oldSelf.name
                  prune:
                    default: {}
                    description: Prune says what happens to a document when its object
                      is gone.
                    properties:
                      mode:
                        default: OnEvent
                        description: PruneMode says which documents are removed when
                          their object is gone.
                        enum:
                        - Never
                        - OnEvent
                        - Always
                        type: string
                    type: object
                  pullRequests:
                    description: PullRequests makes the target propose its changes
                      in pull requests, and never push to its branch. {} is enough.
                    properties:
                      draft:
                        description: Draft opens each pull request as a draft.
                        type: boolean
                      hold:
                        description: |-
                          Hold keeps Flux from reverting a changed object until its pull request is merged or closed, and at most for this long
                          after the change. The hub needs the right to patch the object.
                        maxLength: 64
                        pattern: ^(0|([0-9]{1,5}(\.[0-9]{1,9})?(ms|s|m|h)){1,4})$
                        type: string
                        x-kubernetes-validations:
                        - message: hold must be at most 720h
                          rule: duration(self) <= duration('720h')
                      labels:
                        description: Labels are put on each new pull request.
                        items:
                          maxLength: 255
                          minLength: 1
                          type: string
                        maxItems: 20
                        type: array
                        x-kubernetes-list-type: atomic
                      reviewers:
                        description: Reviewers are asked to review each new pull request.
                          Each is a user's name on the host, or organization/team.
                        items:
                          maxLength: 255
                          minLength: 1
                          type: string
                        maxItems: 15
                        type: array
                        x-kubernetes-list-type: atomic
                    type: object
                required:
                - branch
                - path
                - providerRef
                type: object
            required:
            - clusterSelector
            - template
            type: object
            x-kubernetes-validations:
            - message: set rules or clusterRules
              rule: has(self.rules) || has(self.clusterRules)
          status:
            default:
              observedGeneration: -1
            description: FleetTargetStatus summarizes the targets of all clusters.
            properties:
              clusters:
                default: 0
                description: Clusters is the number of clusters that are selected.
                format: int32
                type: integer
              completeClusters:
                default: 0
                description: CompleteClusters is the number of ready clusters whose
                  target is also Complete.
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
              incomplete:
                description: Incomplete lists the first 20 clusters that are not Ready
                  or not Complete, with the cause.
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
              lastHandledReconcileAt:
                description: |-
                  LastHandledReconcileAt holds the value of the most recent
                  reconcile request value, so a change of the annotation value
                  can be detected.
                type: string
              objects:
                default: 0
                description: Objects is the number of objects that the targets mirror.
                format: int32
                type: integer
              observedGeneration:
                description: ObservedGeneration is the generation that this status
                  describes.
                format: int64
                type: integer
              openPullRequests:
                description: OpenPullRequests is the number of open pull requests
                  that the targets list.
                format: int32
                type: integer
              readyClusters:
                default: 0
                description: ReadyClusters is the number of selected clusters whose
                  target and rules are Ready.
                format: int32
                type: integer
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
