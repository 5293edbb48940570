---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.21.0
  name: rolloutapprovals.tideway.dev
spec:
  group: tideway.dev
  names:
    categories:
    - tideway
    kind: RolloutApproval
    listKind: RolloutApprovalList
    plural: rolloutapprovals
    singular: rolloutapproval
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.wavefrontRef.name
      name: Wavefront
      type: string
    - jsonPath: .spec.wave
      name: Wave
      type: string
    - jsonPath: .spec.commit
      name: Commit
      type: string
    - jsonPath: .spec.action
      name: Action
      type: string
    - jsonPath: .spec.givenBy
      name: By
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          RolloutApproval lets a wave of a Wavefront take a commit, or rejects, expedites or retries the commit. It is a kind of
          its own, so that an approver needs no right to change the Wavefront.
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
            description: RolloutApprovalSpec names one commit, and says what may happen
              to it.
            properties:
              action:
                description: 'Action is what the approval does. Omitted: Approve.'
                enum:
                - Approve
                - Reject
                - Expedite
                - Retry
                type: string
              commit:
                description: Commit is the full hash of the commit or, for an OCI
                  repository, the digest.
                maxLength: 71
                pattern: ^([0-9a-f]{40}|sha256:[0-9a-f]{64})$
                type: string
              givenBy:
                description: GivenBy is the name of the user who has created the approval.
                  Admission refuses any other name.
                maxLength: 1024
                type: string
              url:
                description: URL is the repository's URL. Its HTTPS and SSH forms
                  are equivalent.
                maxLength: 2048
                type: string
              wave:
                description: Wave names the wave that may take the commit. Only the
                  action Approve has it.
                maxLength: 63
                minLength: 1
                type: string
              wavefrontRef:
                description: WavefrontReference names a Wavefront.
                properties:
                  name:
                    description: ObjectName is the name of a Kubernetes object in
                      a reference.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    type: string
                required:
                - name
                type: object
            required:
            - commit
            - url
            - wavefrontRef
            type: object
            x-kubernetes-validations:
            - message: the action Approve needs a wave, and the other actions apply
                to all waves
              rule: has(self.wave) == (!has(self.action) || self.action == 'Approve')
            - message: 'an approval is immutable: create another'
              rule: self == oldSelf
            - message: url must be https://, http://, ssh:// or oci:// with a host
                and a path, and no password
              rule: 'self.url.matches(''^((https?|oci)://|ssh://([^/@: ]+@)?)[^/@
                ]+/[^ ]+$'')'
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources: {}
