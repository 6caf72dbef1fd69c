# Generated from crates/kubernetes by `UPDATE_GENERATED=1 cargo test`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: searchclusters.skerry.dev
spec:
  group: skerry.dev
  names:
    categories:
    - skerry
    kind: SearchCluster
    plural: searchclusters
    singular: searchcluster
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Status
      type: string
    - jsonPath: .status.health
      name: Health
      type: string
    - jsonPath: .status.pods
      name: Pods
      type: integer
    - jsonPath: .status.joinedPods
      name: Joined
      type: integer
    - jsonPath: .status.master
      name: Master
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          A Skerry cluster. Deleting it keeps its volumes, and applying it again brings
          its data back.
        properties:
          spec:
            description: The pods of a cluster, and the image that they run.
            properties:
              image:
                description: The image that the pods run. Defaults to the operator's own.
                minLength: 1
                nullable: true
                type: string
              imagePullSecrets:
                description: Secrets in this namespace with which to pull the image.
                items:
                  description: >-
                    LocalObjectReference contains enough information to let you locate the
                    referenced object inside the same namespace.
                  properties:
                    name:
                      description: "Name of the referent. This field is effectively required, but due to backwards compatibility is allowed to be empty. Instances of this type with an empty value here are almost certainly wrong. More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names"
                      type: string
                  required:
                  - name
                  type: object
                type: array
              nodePools:
                description: Groups of identical pods. Each becomes a StatefulSet named CLUSTER-POOL.
                items:
                  description: A group of identical pods.
                  properties:
                    name:
                      description: The pool's name, which is part of the names of its pods and volumes.
                      maxLength: 50
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    podTemplate:
                      description: |-
                        A pod template (`metadata` and `spec`) that is laid over the operator's. Containers, volumes and variables
                        are matched by name, and the server's container is `skerry`. With other containers in the pod, the server runs
                        as a native sidecar, which starts before them and stops after them.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    replicas:
                      description: >-
                        The number of pods. Pods that are no longer wanted are emptied of their shards
                        first.
                      format: int32
                      maximum: 1000.0
                      minimum: 0.0
                      type: integer
                    resources:
                      description: >-
                        The CPU and memory of each pod. Defaults to a request for 100m of CPU and 256Mi
                        of memory, with no limits.
                      nullable: true
                      properties:
                        limits:
                          additionalProperties:
                            pattern: ^[0-9]+(\.[0-9]+)?([KMGTPE]i|[mkMGTPE]|[eE][0-9]+)?$
                            x-kubernetes-int-or-string: true
                          description: The most that a pod may use.
                          type: object
                        requests:
                          additionalProperties:
                            pattern: ^[0-9]+(\.[0-9]+)?([KMGTPE]i|[mkMGTPE]|[eE][0-9]+)?$
                            x-kubernetes-int-or-string: true
                          description: "What the scheduler sets aside for a pod, such as `{cpu: 2, memory: 4Gi}`."
                          type: object
                      type: object
                    roles:
                      default:
                      - master
                      - data
                      - ingest
                      description: |-
                        What the pods do: a `master` may be elected to lead the cluster, `data` holds shards, `ingest` prepares
                        documents, and `search` holds read-only copies. With an empty list they only coordinate requests.
                      items:
                        enum:
                        - master
                        - data
                        - ingest
                        - search
                        type: string
                      maxItems: 4
                      type: array
                      x-kubernetes-list-type: set
                    searchIndices:
                      description: |-
                        The indices of which each pod with the search role holds a read-only copy, as names or patterns such as
                        `logs-*`. Defaults to all.
                      items:
                        maxLength: 255
                        pattern: ^[^, $]+$
                        type: string
                      maxItems: 100
                      minItems: 1
                      type: array
                    storage:
                      description: >-
                        The volume of each pod. Defaults to 10Gi with the master or data role, and
                        otherwise to an `emptyDir`.
                      nullable: true
                      properties:
                        replaceAfter:
                          description: |-
                            For local disks: once a pod has been unschedulable for this long, such as `15m`, its volume is deleted so that
                            it can start elsewhere. That happens only while every shard has a primary on another pod. By default it never
                            happens.
                          nullable: true
                          pattern: ^[1-9][0-9]{0,3}[smhd]$
                          type: string
                        size:
                          description: >-
                            The size to claim, such as `100Gi`. It can grow if the StorageClass allows
                            that, but not shrink.
                          pattern: ^[0-9]+(\.[0-9]+)?([KMGTPE]i|[mkMGTPE]|[eE][0-9]+)?$
                          x-kubernetes-int-or-string: true
                        storageClassName:
                          description: |-
                            The StorageClass to claim from. Defaults to the Kubernetes cluster's default class. To change it, add a pool with
                            the new class and remove this one.
                          nullable: true
                          type: string
                      required:
                      - size
                      type: object
                    tier:
                      description: |-
                        A name for the pool's class of hardware, such as `hot` or `warm`. An index chooses among tiers with the
                        setting `index.routing.allocation.include._tier_preference`.
                      maxLength: 63
                      nullable: true
                      pattern: ^[a-z0-9]([-a-z0-9_]*[a-z0-9])?$
                      type: string
                  required:
                  - name
                  - replicas
                  type: object
                  x-kubernetes-validations:
                  - message: searchIndices needs the search role
                    rule: "!has(self.searchIndices) || 'search' in self.roles"
                  - message: "a pool holds either data or read-only copies: give it the data role or the search role"
                    rule: "!('search' in self.roles && 'data' in self.roles)"
                maxItems: 32
                minItems: 1
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
                x-kubernetes-validations:
                - message: at least one pod needs the master role
                  rule: self.exists(pool, pool.replicas > 0 && 'master' in pool.roles)
                - message: at least one pod needs the data role
                  rule: self.exists(pool, pool.replicas > 0 && 'data' in pool.roles)
              tls:
                description: >-
                  The certificates of REST, gRPC and the links between pods. By default the
                  operator issues and renews them all.
                nullable: true
                properties:
                  certificateLifetime:
                    description: |-
                      How long the certificate that the operator issues lasts, in minutes, hours or days. Defaults to `365d`. It is
                      renewed when a third is left.
                    nullable: true
                    pattern: ^[1-9][0-9]{0,3}[mhd]$
                    type: string
                  secretName:
                    description: |-
                      A Secret in this namespace with `tls.crt`, `tls.key` and optionally `ca.crt`, such as cert-manager writes. REST
                      and gRPC serve that certificate, and follow its renewals. The links between pods keep the operator's.
                    maxLength: 253
                    nullable: true
                    pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                    type: string
                type: object
            required:
            - nodePools
            type: object
          status:
            description: What the operator last saw. Nothing depends on it, so it may be lost.
            nullable: true
            properties:
              conditions:
                description: |-
                  `Applied` is true when the cluster's Kubernetes objects match the spec. `Ready` is true when, besides, every
                  pod runs that spec, is ready, and has joined a master.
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
              health:
                description: |-
                  `green` when every shard has all its copies, `yellow` when a replica is missing, and `red` when a primary is.
                  Absent while the cluster does not answer.
                nullable: true
                type: string
              joinedPods:
                default: 0
                description: The number of pods that are ready and have joined the master.
                format: int32
                type: integer
              master:
                description: The pod that is master.
                nullable: true
                type: string
              observedGeneration:
                description: The generation of the spec that this status describes.
                format: int64
                nullable: true
                type: integer
              pods:
                default: 0
                description: The number of pods that the spec asks for.
                format: int32
                type: integer
            type: object
        required:
        - spec
        title: SearchCluster
        type: object
        x-kubernetes-validations:
        - message: "the name is also a Service's: it must start with a letter and hold no dot"
          rule: self.metadata.name.matches('^[a-z]([-a-z0-9]*[a-z0-9])?$')
        - message: "the names of the cluster and of a pool make a StatefulSet's: together they may have 51 characters"
          rule: self.spec.nodePools.all(pool, size(self.metadata.name) + size(pool.name) <= 51)
    served: true
    storage: true
    subresources:
      status: {}
