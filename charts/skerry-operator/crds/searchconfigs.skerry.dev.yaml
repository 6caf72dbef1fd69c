# Generated from crates/kubernetes by `UPDATE_GENERATED=1 cargo test`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: searchconfigs.skerry.dev
spec:
  group: skerry.dev
  names:
    categories:
    - skerry
    kind: SearchConfig
    plural: searchconfigs
    singular: searchconfig
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.cluster
      name: Cluster
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Status
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          Settings, templates, pipelines, policies, roles and users of a Skerry cluster.
          A cluster may have several.
        properties:
          spec:
            description: |-
              What a cluster should hold, by name, each as the JSON that REST takes. What is removed from here is deleted from the
              cluster, and what was never here is left alone.
            properties:
              cluster:
                description: The SearchCluster in this namespace to configure. It cannot be changed.
                maxLength: 63
                pattern: ^[a-z]([-a-z0-9]*[a-z0-9])?$
                type: string
                x-kubernetes-validations:
                - message: "cluster cannot be changed: make another SearchConfig"
                  rule: self == oldSelf
              componentTemplates:
                additionalProperties:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                description: Each as for `PUT _component_template/NAME`.
                type: object
              deletionPolicy:
                description: |-
                  What deleting this resource does to the things that it declares. Defaults to `Delete`, so that a user who is
                  removed from Git loses access.
                enum:
                - Retain
                - Delete
                - null
                nullable: true
                type: string
              indexTemplates:
                additionalProperties:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                description: Each as for `PUT _index_template/NAME`.
                type: object
              lifecyclePolicies:
                additionalProperties:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                description: Each as for `PUT _ilm/policy/NAME`.
                type: object
              pipelines:
                additionalProperties:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                description: Each as for `PUT _ingest/pipeline/NAME`.
                type: object
              plugins:
                additionalProperties:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                description: Each as for `PUT _ingest/plugin/NAME`.
                type: object
              roles:
                additionalProperties:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                description: Each as for `PUT _security/role/NAME`.
                type: object
              settings:
                description: Persistent cluster settings, as for `PUT _cluster/settings`.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              snapshotPolicies:
                additionalProperties:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                description: Each as for `PUT _slm/policy/NAME`.
                type: object
              snapshotRepositories:
                additionalProperties:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                description: Each as for `PUT _snapshot/NAME`.
                type: object
              users:
                additionalProperties:
                  properties:
                    email:
                      description: The person's email address.
                      nullable: true
                      type: string
                    enabled:
                      description: Whether the user may log in. Defaults to true.
                      nullable: true
                      type: boolean
                    full_name:
                      description: The person's name.
                      nullable: true
                      type: string
                    metadata:
                      description: Any JSON to keep with the user.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    passwordSecretRef:
                      description: Where the password is. The user follows changes to it.
                      properties:
                        key:
                          default: password
                          description: The entry of that Secret.
                          type: string
                        name:
                          description: A Secret in this namespace.
                          maxLength: 253
                          pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                          type: string
                      required:
                      - name
                      type: object
                    roles:
                      description: The names of the user's roles.
                      items:
                        type: string
                      type: array
                  required:
                  - passwordSecretRef
                  - roles
                  type: object
                description: >-
                  Each as for `PUT _security/user/NAME`, with `passwordSecretRef` in place of
                  `password`.
                type: object
            required:
            - cluster
            type: object
          status:
            description: What the operator last saw and did.
            nullable: true
            properties:
              applied:
                additionalProperties:
                  type: string
                description: |-
                  What the operator has applied, as KIND/NAME, with a digest of what it sent (passwords aside) and what the cluster
                  then showed. If this is lost, what has left the spec stays in the cluster.
                type: object
              conditions:
                description: "`Ready` is true once the cluster holds everything that the spec declares."
                items:
                  description: >-
                    Condition contains details for one aspect of the current state of this API
                    Resource.
                  properties:
                    lastTransitionTime:
                      description: >-
                        lastTransitionTime is the last time the condition transitioned from one status
                        to another. This should be when the underlying condition changed.  If that is not
                        known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: >-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      type: string
                    observedGeneration:
                      description: >-
                        observedGeneration represents the .metadata.generation that the condition was
                        set based upon. For instance, if .metadata.generation is currently 12, but the
                        .status.conditions[x].observedGeneration is 9, the condition is out of date with
                        respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: >-
                        reason contains a programmatic identifier indicating the reason for the
                        condition's last transition. Producers of specific condition types may define expected
                        values and meanings for this field, and whether the values are considered a
                        guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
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
              observedGeneration:
                description: The generation of the spec that this status describes.
                format: int64
                nullable: true
                type: integer
            type: object
        required:
        - spec
        title: SearchConfig
        type: object
    served: true
    storage: true
    subresources:
      status: {}
