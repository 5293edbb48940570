---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.21.0
  name: releaseapprovals.tideway.dev
spec:
  group: tideway.dev
  names:
    categories:
    - tideway
    kind: ReleaseApproval
    listKind: ReleaseApprovalList
    plural: releaseapprovals
    singular: releaseapproval
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.releaseRef.kind
      name: Kind
      type: string
    - jsonPath: .spec.releaseRef.name
      name: Release
      type: string
    - jsonPath: .spec.wave
      name: Wave
      type: string
    - jsonPath: .spec.revision
      name: Revision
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
          ReleaseApproval lets a wave of a BundleRelease or a Blueprint take a revision, or rejects, expedites or retries the
          revision. It is a kind of its own, so that an approver needs no right to change the release.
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
            description: ReleaseApprovalSpec names one revision, and says what may
              happen to it.
            properties:
              action:
                description: 'Action is what the approval does. Omitted: Approve.'
                enum:
                - Approve
                - Reject
                - Expedite
                - Retry
                type: string
              givenBy:
                description: GivenBy is the name of the user who has created the approval.
                  Admission refuses any other name.
                maxLength: 1024
                type: string
              releaseRef:
                description: FleetReleaseReference names a BundleRelease or a fleet
                  Blueprint in the same namespace.
                properties:
                  kind:
                    enum:
                    - BundleRelease
                    - Blueprint
                    type: string
                  name:
                    description: ObjectName is the name of a Kubernetes object in
                      a reference.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    type: string
                required:
                - kind
                - name
                type: object
              revision:
                description: Revision is the id of the revision, from the status of
                  the BundleRelease or the Blueprint.
                maxLength: 16
                pattern: ^[0-9a-f]{16}$
                type: string
              wave:
                description: Wave names the wave that may take the revision. Only
                  the action Approve has it.
                maxLength: 63
                minLength: 1
                type: string
            required:
            - releaseRef
            - revision
            type: object
            x-kubernetes-validations:
            - message: 'an approval is immutable: create another'
              rule: self == oldSelf
            - message: the action Approve needs a wave, and the other actions apply
                to all waves
              rule: has(self.wave) == (!has(self.action) || self.action == 'Approve')
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources: {}
