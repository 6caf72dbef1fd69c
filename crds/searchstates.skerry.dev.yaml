# Generated from crates/kubernetes by `UPDATE_GENERATED=1 cargo test`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: searchstates.skerry.dev
spec:
  group: skerry.dev
  names:
    kind: SearchState
    plural: searchstates
    singular: searchstate
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .metadata.labels.skerry\.dev/cluster
      name: Cluster
      type: string
    - jsonPath: .spec.index
      name: Index
      type: string
    - jsonPath: .spec.counter
      name: Counter
      type: integer
    - jsonPath: .spec.epoch
      name: Epoch
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          One record of a Skerry cluster's state. The cluster's master writes it; do not
          edit it.
        properties:
          spec:
            description: |-
              One record of a Skerry cluster's state: its catalog of names, or one index. Only the cluster's master writes
              it. Every node keeps a copy on its volume, from which the master restores a record that was deleted.
            properties:
              counter:
                description: How often the record has been written, for display.
                format: int64
                type: integer
              data:
                description: "The record: JSON, compressed with gzip and encoded as base64."
                type: string
              epoch:
                description: The epoch of the master that wrote it, for display.
                format: int64
                type: integer
              format:
                description: The format of `data`.
                format: int32
                type: integer
              index:
                description: >-
                  The name of the index that the record describes, for display. The catalog has
                  none.
                nullable: true
                type: string
            required:
            - counter
            - data
            - epoch
            - format
            type: object
        required:
        - spec
        title: SearchState
        type: object
    served: true
    storage: true
