# Generated from crates/kubernetes by `UPDATE_GENERATED=1 cargo test`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: searchindices.skerry.dev
spec:
  group: skerry.dev
  names:
    categories:
    - skerry
    kind: SearchIndex
    plural: searchindices
    shortNames:
    - searchindexes
    singular: searchindex
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.cluster
      name: Cluster
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Status
      type: string
    - jsonPath: .status.health
      name: Health
      type: string
    - jsonPath: .status.primaries
      name: Primaries
      type: integer
    - jsonPath: .status.documents
      name: Documents
      type: integer
    - jsonPath: .status.size
      name: Size
      type: string
    - jsonPath: .status.progress
      name: Progress
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          An index of a Skerry cluster. What cannot change in place is changed by a
          rolling reindex, under load.
        properties:
          spec:
            description: What the index should be. Whatever it leaves out may be set through REST.
            properties:
              aliases:
                additionalProperties:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                description: "Aliases by name, each as REST takes it, such as `{recent: {filter: {...}}, all: {}}`."
                type: object
              cluster:
                description: The SearchCluster in this namespace that holds the index. It cannot be changed.
                maxLength: 63
                pattern: ^[a-z]([-a-z0-9]*[a-z0-9])?$
                type: string
                x-kubernetes-validations:
                - message: "cluster cannot be changed: make another SearchIndex"
                  rule: self == oldSelf
              deletionPolicy:
                description: >-
                  What deleting this resource does to the index and its documents. Defaults to
                  `Retain`.
                enum:
                - Retain
                - Delete
                - null
                nullable: true
                type: string
              indexName:
                description: >-
                  The index's name. Defaults to the resource's, and cannot be changed. An index
                  that exists is adopted.
                maxLength: 255
                nullable: true
                pattern: "^\\.?[^-_+.A-Z\\\\/*?\"<>|, #:][^A-Z\\\\/*?\"<>|, #:]*$"
                type: string
              mappings:
                description: |-
                  Mappings as REST takes them. Changing a field's type or analyzer, or removing a field, starts a rolling
                  reindex. Fields that were mapped dynamically or through REST are kept.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              primaries:
                description: The number of primary shards. Changing it reshards the live index.
                format: int32
                maximum: 1024.0
                minimum: 1.0
                nullable: true
                type: integer
              replicas:
                description: The number of replicas of each primary.
                format: int32
                maximum: 1024.0
                minimum: 0.0
                nullable: true
                type: integer
              settings:
                description: |-
                  Index settings as REST takes them, but for the numbers of shards and replicas. One that is removed from here
                  goes back to its default.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              targetShardSize:
                description: |-
                  In place of `primaries`: once the primaries are on average larger than this, such as `30Gi`, the index is
                  resharded into ones of half that size. The count never falls by itself.
                nullable: true
                pattern: ^[1-9][0-9]{0,5}([KMGT]i|[kMGT])$
                type: string
            required:
            - cluster
            type: object
            x-kubernetes-validations:
            - message: give either primaries or targetShardSize
              rule: "!has(self.primaries) || !has(self.targetShardSize)"
            - message: "indexName cannot be changed: make another SearchIndex"
              rule: "!has(self.indexName) ? !has(oldSelf.indexName) : has(oldSelf.indexName) && self.indexName == oldSelf.indexName"
          status:
            description: What the operator last saw and did.
            nullable: true
            properties:
              applied:
                description: >-
                  What the operator has applied, by which it knows what has left the spec. If
                  this is lost, those things stay.
                nullable: true
                properties:
                  aliases:
                    additionalProperties:
                      type: string
                    description: Such a digest for each alias.
                    type: object
                  fields:
                    description: The paths of the fields.
                    items:
                      type: string
                    type: array
                  mappings:
                    description: A digest of the mappings, as they were sent and as the cluster then showed them.
                    nullable: true
                    type: string
                  reshard:
                    description: The rolling reindex that was last started, until the spec is reached.
                    nullable: true
                    properties:
                      goal:
                        description: A digest of the parts of the spec that it is to reach.
                        type: string
                      number:
                        description: How many have been started for that goal.
                        format: int32
                        type: integer
                      startedAt:
                        description: When it was started.
                        format: date-time
                        type: string
                    required:
                    - goal
                    - number
                    - startedAt
                    type: object
                  settings:
                    description: The names of the settings.
                    items:
                      type: string
                    type: array
                type: object
              conditions:
                description: "`Ready` is true once the index is what the spec says and every shard has a primary."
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
              documents:
                description: The number of searchable documents.
                format: int64
                nullable: true
                type: integer
              health:
                description: "`green` when every shard has all its copies, `yellow` when a replica is missing, and `red` when a primary is."
                nullable: true
                type: string
              measuredAt:
                description: When the figures last changed.
                format: date-time
                nullable: true
                type: string
              observedGeneration:
                description: The generation of the spec that this status describes.
                format: int64
                nullable: true
                type: integer
              primaries:
                description: The number of primary shards that serve the index now.
                format: int32
                nullable: true
                type: integer
              progress:
                description: >-
                  The phase of a rolling reindex, the share of documents that it has copied, and
                  the time left.
                nullable: true
                type: string
              size:
                description: The size of the primaries on disk.
                nullable: true
                type: string
            type: object
        required:
        - spec
        title: SearchIndex
        type: object
    served: true
    storage: true
    subresources:
      status: {}
