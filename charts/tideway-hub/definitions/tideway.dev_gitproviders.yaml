---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.21.0
  name: gitproviders.tideway.dev
spec:
  group: tideway.dev
  names:
    categories:
    - tideway
    kind: GitProvider
    listKind: GitProviderList
    plural: gitproviders
    singular: gitprovider
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.url
      name: URL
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
        description: GitProvider lets the targets in its namespace write to one Git
          repository.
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
            description: GitProviderSpec says how a repository is reached and how
              commits are made there.
            properties:
              allowedBranches:
                description: |-
                  AllowedBranches are globs for the branches that targets may write.
                  An asterisk matches within one path segment; alone, it matches every branch.
                items:
                  maxLength: 255
                  minLength: 1
                  type: string
                maxItems: 100
                minItems: 1
                type: array
                x-kubernetes-list-type: atomic
              commit:
                default: {}
                description: Commit says what commits look like.
                properties:
                  committer:
                    default: {}
                    description: Committer is named on every commit.
                    properties:
                      email:
                        default: noreply@tideway.dev
                        maxLength: 256
                        type: string
                      name:
                        default: Tideway
                        maxLength: 256
                        type: string
                    type: object
                  message:
                    description: Message holds Go templates for commit messages.
                    properties:
                      eventTemplate:
                        description: EventTemplate describes one change, under a commit
                          window of 0s.
                        maxLength: 4096
                        type: string
                      groupTemplate:
                        description: GroupTemplate describes the changes of a window.
                        maxLength: 4096
                        type: string
                      reconcileTemplate:
                        description: ReconcileTemplate describes a snapshot of one
                          type.
                        maxLength: 4096
                        type: string
                    type: object
                  signing:
                    description: Signing signs every commit with an SSH key. While
                      the key cannot be used, nothing is pushed.
                    properties:
                      generateWhenMissing:
                        description: GenerateWhenMissing puts a new Ed25519 key in
                          the Secret if it has none.
                        type: boolean
                      secretRef:
                        description: SecretRef names a Secret with signing.key and,
                          if that is encrypted, passphrase.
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
                    - secretRef
                    type: object
                type: object
              host:
                description: Host says how the hub reaches the host's API, for the
                  targets that open pull requests.
                properties:
                  apiURL:
                    description: 'APIURL is the address of the API, such as https://git.example.com/api/v1.
                      Omitted: it is derived from the URL and the type.'
                    maxLength: 2048
                    type: string
                    x-kubernetes-validations:
                    - message: apiURL must look like https://host/path, and hold no
                        user or password
                      rule: self.matches('^https?://[^/?#@[:space:]]+(/[^?#[:space:]]*)?$')
                  secretRef:
                    description: |-
                      SecretRef names a Secret with a token or a GitHub App for the API. Omitted: the GitProvider's own credentials are used,
                      which an SSH key cannot be.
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
                  type:
                    description: 'Type is the host''s API. Omitted: it is derived
                      from the URL, where that is possible.'
                    enum:
                    - GitHub
                    - GitLab
                    - Gitea
                    type: string
                type: object
              knownHostsRef:
                description: KnownHostsRef names the SSH host keys. They are used
                  if the Secret has none.
                properties:
                  group:
                    enum:
                    - ""
                    type: string
                  kind:
                    default: ConfigMap
                    enum:
                    - ConfigMap
                    - Secret
                    type: string
                  name:
                    description: Name of the ConfigMap or the Secret.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    type: string
                required:
                - name
                type: object
              push:
                default: {}
                description: Push says when changes are committed and pushed.
                properties:
                  commitWindow:
                    default: 5s
                    description: |-
                      CommitWindow is how long a target has to be without changes before its changes become one commit. 0s gives one commit
                      for each change.
                    pattern: ^(0|([0-9]{1,5}(\.[0-9]{1,9})?(ms|s|m|h)){1,4})$
                    type: string
                  maxDelay:
                    default: 60s
                    description: MaxDelay is the longest that a commit window stays
                      open while changes keep arriving.
                    pattern: ^(0|([0-9]{1,5}(\.[0-9]{1,9})?(ms|s|m|h)){1,4})$
                    type: string
                  maxPerMinute:
                    default: 6
                    description: MaxPerMinute limits the pushes to the repository.
                      If several GitProviders push there, the lowest value applies.
                    format: int32
                    minimum: 1
                    type: integer
                type: object
              secretRef:
                description: 'SecretRef names the Secret with the credentials: a password,
                  a token, an SSH key or a GitHub App.'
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
              suspend:
                description: Suspend stops all contact with the Git host. Changes
                  wait until it is lifted.
                type: boolean
              url:
                description: 'URL of the repository: https://, http://, ssh://, or
                  user@host:path.'
                maxLength: 2048
                type: string
                x-kubernetes-validations:
                - message: url must look like https://host/path, ssh://user@host/path
                    or user@host:path
                  rule: self.matches('^(https?|ssh)://[^/?#[:space:]]+/[^?#[:space:]]+$')
                    || !self.contains('://') && self.matches('^([^@:/[:space:]]+@)?[A-Za-z0-9][A-Za-z0-9.-]+:[^:@[:space:]]+$')
                - message: url is immutable
                  rule: self == oldSelf
            required:
            - allowedBranches
            - url
            type: object
            x-kubernetes-validations:
            - message: 'url must not hold a password: put it in the Secret that secretRef
                names'
              rule: '!self.url.matches(''^[a-z]+://[^/@]*:[^/]*@'')'
          status:
            default:
              observedGeneration: -1
            description: GitProviderStatus is what the hub knows of a repository.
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
              everWritable:
                description: |-
                  EverWritable is true once the Git host has let this provider push. From then on, a target that has pushed keeps its
                  claim to its folder even while the credentials are refused.
                type: boolean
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
              signingPublicKey:
                description: SigningPublicKey verifies the commits. It is in the format
                  of authorized_keys.
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
