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
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          RolloutApproval lets a wave take a commit once the commit has passed the wave before. It is a kind of its own, so that
          an approver needs no right to change the Wavefront.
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
            description: RolloutApprovalSpec names one commit for one wave.
            properties:
              commit:
                description: Commit is the full hash of the commit.
                maxLength: 40
                pattern: ^[0-9a-f]{40}$
                type: string
              url:
                description: URL is the repository's URL. Its HTTPS and SSH forms
                  are equivalent.
                maxLength: 2048
                type: string
              wave:
                description: Wave names a wave of that Wavefront.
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
            - wave
            - wavefrontRef
            type: object
            x-kubernetes-validations:
            - message: 'an approval is immutable: create another'
              rule: self == oldSelf
            - message: url must be https://, http:// or ssh:// with a host and a path,
                and no password
              rule: 'self.url.matches(''^(https?://|ssh://([^/@: ]+@)?)[^/@ ]+/[^
                ]+$'')'
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources: {}
