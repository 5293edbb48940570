---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.21.0
  name: gittargets.tideway.dev
spec:
  group: tideway.dev
  names:
    categories:
    - tideway
    kind: GitTarget
    listKind: GitTargetList
    plural: gittargets
    singular: gittarget
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.clusterProviderRef.name
      name: Cluster
      type: string
    - jsonPath: .spec.branch
      name: Branch
      priority: 1
      type: string
    - jsonPath: .spec.path
      name: Path
      priority: 1
      type: string
    - jsonPath: .status.objects
      name: Objects
      type: integer
    - jsonPath: .status.pending
      name: Pending
      priority: 1
      type: integer
    - jsonPath: .status.diverged
      name: Diverged
      priority: 1
      type: integer
    - jsonPath: .status.streams.summary
      name: Streams
      type: string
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
        description: GitTarget mirrors what its rules select on one cluster into one
          folder.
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
            description: GitTargetSpec ties a cluster to a folder on a branch.
            properties:
              allowedSourceNamespaces:
                description: |-
                  AllowedSourceNamespaces are the namespaces of the cluster that rules may watch. Omitted: only the namespace named like
                  the rule's. If it is set, a rule may watch that namespace only if this field admits it.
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
              clusterProviderRef:
                default:
                  name: default
                description: ClusterProviderRef names the cluster to mirror.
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
                            description: ExtractFromSecret adds the public keys of
                              the identities in the Secret.
                            type: boolean
                          generateWhenMissing:
                            description: |-
                              GenerateWhenMissing puts a new identity in the Secret if it has none, and implies ExtractFromSecret.
                              Back that Secret up: without it, the files cannot be decrypted.
                            type: boolean
                          publicKeys:
                            description: PublicKeys are X25519 recipients, which start
                              with age1.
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
                    description: SecretRef names a Secret with age identities under
                      keys that end in .agekey.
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
                    || !(self.age.recipients.?extractFromSecret.orValue(false) ||
                    self.age.recipients.?generateWhenMissing.orValue(false))
              gitEdits:
                default: Keep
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
                      description: 'Group of the kind, or "*" for any. Omitted: the
                        core group.'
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
                description: IncludeNamespaces also mirrors the Namespace object of
                  each watched namespace, where it can be read.
                type: boolean
              keepStatus:
                description: KeepStatus names the parts of objects' statuses that
                  are recorded and restored, such as the id of a cloud resource.
                items:
                  description: KeptStatus names parts of the status of one kind.
                  properties:
                    group:
                      description: 'Group of the kind, or "*" for any. Omitted: the
                        core group.'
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
                description: Path is the folder in the repository; "." is its root.
                maxLength: 255
                minLength: 1
                type: string
                x-kubernetes-validations:
                - message: 'path must be relative to the repository''s root: remove
                    the leading slash'
                  rule: '!self.startsWith(''/'')'
                - message: path must not contain '..'
                  rule: '!self.matches(r''(^|/)\.\.(/|$)'')'
                - message: path must not contain .git or another name that Git or
                    Tideway reserves
                  rule: '!self.matches(r''(?i)(^|/)(\.git|\.gitmodules|\.gitattributes|\.tideway|gi[^/]*~[0-9]+)[.
                    ]*(/|$)'')'
                - message: path must use forward slashes, and hold no control characters
                    and none of <>:"|?*
                  rule: '!self.matches(r''[\p{C}\\<>:"|?*]'')'
                - message: path is immutable
                  rule: self == oldSelf
              placement:
                description: Placement says where new documents go. A document that
                  exists stays where it is.
                properties:
                  byType:
                    additionalProperties:
                      description: PathTemplate is a path with variables in braces.
                        Empty segments drop out.
                      maxLength: 512
                      type: string
                    description: ByType is keyed by [group/]version/resource, such
                      as v1/configmaps or apps/v1/deployments.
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
                  description: PlaintextValues names values of one kind that are written
                    to Git in the clear, although they look like credentials.
                  properties:
                    group:
                      description: 'Group of the kind, or "*" for any. Omitted: the
                        core group.'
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
                    description: PruneMode says which documents are removed when their
                      object is gone.
                    enum:
                    - Never
                    - OnEvent
                    - Always
                    type: string
                type: object
              pullRequests:
                description: PullRequests makes the target propose its changes in
                  pull requests, and never push to its branch. {} is enough.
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
              suspend:
                description: Suspend stops watching and writing. The target keeps
                  its folder, and catches up when it resumes.
                type: boolean
            required:
            - branch
            - path
            - providerRef
            type: object
          status:
            default:
              observedGeneration: -1
            description: GitTargetStatus says how far Git is from the cluster.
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
              diverged:
                default: 0
                description: |-
                  Diverged is the number of objects whose document differs from the cluster because someone has edited it in Git, and
                  gitEdits is Keep.
                format: int32
                type: integer
              divergedObjects:
                description: DivergedObjects names the first 20 diverged objects.
                items:
                  type: string
                maxItems: 20
                type: array
                x-kubernetes-list-type: atomic
              exposedObjects:
                description: |-
                  ExposedObjects names the first 20 objects whose credentials the hub has found in the clear in its own earlier
                  commits. History is never rewritten, so those credentials have to be rotated.
                items:
                  type: string
                maxItems: 20
                type: array
                x-kubernetes-list-type: atomic
              gaps:
                description: Gaps are the latest 20 times at which the hub did not
                  see the cluster, oldest first.
                items:
                  description: |-
                    Gap is a time at which the hub did not see the cluster, or some of its types. What had changed by the end of a gap is
                    committed afterwards, but a change that was made and undone during the gap may be missing.
                  properties:
                    commit:
                      description: Commit is the commit whose Tideway-Gap trailer
                        names the gap. It is absent until the target's next commit.
                      type: string
                    from:
                      description: From is when the gap began.
                      format: date-time
                      type: string
                    reason:
                      description: Reason is HubStopped, NotMirroring, WatchInterrupted
                        or Coalesced.
                      type: string
                    to:
                      description: To is when the gap ended. It is absent while the
                        gap lasts.
                      format: date-time
                      type: string
                  required:
                  - from
                  - reason
                  type: object
                maxItems: 20
                type: array
                x-kubernetes-list-type: atomic
              heldDeletes:
                description: HeldDeletes is present while inferred deletes wait for
                  approval.
                properties:
                  approval:
                    description: Approval is the value of the annotation tideway.dev/approve-prune
                      that approves exactly these deletes.
                    type: string
                  cause:
                    description: Cause says why the deletes are held.
                    type: string
                  documents:
                    description: Documents is the number of documents that would be
                      deleted.
                    format: int32
                    type: integer
                  objects:
                    description: Objects names the first 20 of their objects.
                    items:
                      type: string
                    maxItems: 20
                    type: array
                    x-kubernetes-list-type: atomic
                required:
                - approval
                - cause
                - documents
                - objects
                type: object
              holds:
                description: |-
                  Holds lists the objects that the hub keeps Flux from reverting. An object is listed before its hold is placed, and
                  until the hold is removed.
                items:
                  description: HeldObject names an object that the hub keeps Flux
                    from reverting.
                  properties:
                    changedAt:
                      description: ChangedAt is when the object was last changed by
                        hand.
                      format: date-time
                      type: string
                    group:
                      type: string
                    name:
                      type: string
                    namespace:
                      type: string
                    placed:
                      description: Placed is true once the object carries the hold.
                      type: boolean
                    resource:
                      type: string
                    until:
                      description: Until is when the hold expires.
                      format: date-time
                      type: string
                    version:
                      type: string
                  required:
                  - changedAt
                  - name
                  - resource
                  - until
                  - version
                  type: object
                maxItems: 200
                type: array
                x-kubernetes-list-type: atomic
              lastCommit:
                description: LastCommit is the id of that commit.
                type: string
              lastDelay:
                description: LastDelay is how long the oldest change of the last push
                  took from being seen to being accepted.
                type: string
              lastHandledReconcileAt:
                description: |-
                  LastHandledReconcileAt holds the value of the most recent
                  reconcile request value, so a change of the annotation value
                  can be detected.
                type: string
              lastPushTime:
                description: LastPushTime is when the host last accepted a commit
                  of this target.
                format: date-time
                type: string
              noisyObjects:
                description: NoisyObjects names the first 20 objects that a controller
                  rewrites so often that they are sampled.
                items:
                  type: string
                maxItems: 20
                type: array
                x-kubernetes-list-type: atomic
              objects:
                default: 0
                description: Objects is the number of objects that are mirrored.
                format: int32
                type: integer
              observedGeneration:
                description: ObservedGeneration is the generation that this status
                  describes.
                format: int64
                type: integer
              pending:
                default: 0
                description: Pending is the number of changes that are not on the
                  remote yet.
                format: int32
                type: integer
              pendingSince:
                description: PendingSince is when the hub saw the oldest of those
                  changes.
                format: date-time
                type: string
              pullRequests:
                description: PullRequests lists the target's first 50 pull requests,
                  the open ones first.
                items:
                  description: PullRequestStatus describes one pull request of a target.
                  properties:
                    author:
                      description: Author is the user whose changes the pull request
                        has. It is empty if that user is not known.
                      type: string
                    conflicting:
                      description: Conflicting is true if the branch has got another
                        change of the same lines, which a person has to resolve.
                      type: boolean
                    number:
                      description: Number is the pull request's number on the host.
                      format: int64
                      type: integer
                    objects:
                      description: Objects names the first 20 objects that the pull
                        request changes.
                      items:
                        type: string
                      maxItems: 20
                      type: array
                      x-kubernetes-list-type: atomic
                    reverted:
                      description: Reverted is true if the cluster has lost one of
                        the changes again, so that the pull request may be its only
                        copy.
                      type: boolean
                    state:
                      description: State is Open or Closed.
                      type: string
                    url:
                      description: URL is the address of the pull request's page.
                      type: string
                  required:
                  - number
                  - state
                  - url
                  type: object
                maxItems: 50
                type: array
                x-kubernetes-list-type: atomic
              refused:
                description: Refused lists the first 20 objects that could not be
                  written.
                items:
                  description: RefusedObject is an object that could not be written.
                  properties:
                    group:
                      type: string
                    message:
                      description: Message gives the cause.
                      type: string
                    name:
                      type: string
                    namespace:
                      type: string
                    reason:
                      description: Reason classifies the cause, with the same names
                        as the reasons of conditions.
                      type: string
                    resource:
                      type: string
                  required:
                  - message
                  - name
                  - resource
                  type: object
                maxItems: 20
                type: array
                x-kubernetes-list-type: atomic
              refusedCount:
                description: RefusedCount is the number of objects that could not
                  be written.
                format: int32
                type: integer
              retention:
                description: Retention counts the documents that outlive their objects.
                properties:
                  mode:
                    description: Mode is the prune mode in force.
                    enum:
                    - Never
                    - OnEvent
                    - Always
                    type: string
                  observedTime:
                    description: ObservedTime is when the mode or the count last changed.
                    format: date-time
                    type: string
                  retainedDocuments:
                    description: RetainedDocuments is the number of documents that
                      stay in Git although their object is gone or no longer selected.
                    format: int32
                    type: integer
                required:
                - mode
                - observedTime
                - retainedDocuments
                type: object
              skipped:
                default: 0
                description: |-
                  Skipped is the number of selected objects whose state is not in Git: sensitive objects that have no encryption key,
                  objects whose last change is not among the rules' operations, and in an adopted folder the objects that only a restore needs.
                format: int32
                type: integer
              skippedObjects:
                description: SkippedObjects names the first 20 skipped objects.
                items:
                  type: string
                maxItems: 20
                type: array
                x-kubernetes-list-type: atomic
              streams:
                description: Streams counts the watched types.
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
              withheld:
                default: 0
                description: Withheld is the number of objects that are in Git without
                  their credentials, because the target has no encryption key.
                format: int32
                type: integer
              withheldObjects:
                description: WithheldObjects names the first 20 of those objects.
                items:
                  type: string
                maxItems: 20
                type: array
                x-kubernetes-list-type: atomic
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
