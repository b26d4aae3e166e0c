apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: extensionpolicies.clubhaul.dev
  labels:
    app.kubernetes.io/part-of: clubhaul
spec:
  group: clubhaul.dev
  scope: Cluster
  names:
    kind: ExtensionPolicy
    listKind: ExtensionPolicyList
    plural: extensionpolicies
    singular: extensionpolicy
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Minimum Age
      jsonPath: .spec.minimumAge
      type: string
    - name: Automatic Up To
      jsonPath: .spec.automaticUpTo
      type: string
    - name: Ready
      jsonPath: .status.conditions[?(@.type=='Ready')].status
      type: string
    - name: Age
      jsonPath: .metadata.creationTimestamp
      type: date
    schema:
      openAPIV3Schema:
        description: Limits on upgrades. Every policy that selects an extension applies, and the strictest wins.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            properties:
              selector:
                properties:
                  matchLabels:
                    additionalProperties:
                      type: string
                    type: object
                  matchExpressions:
                    items:
                      properties:
                        key:
                          type: string
                        operator:
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          items:
                            type: string
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                type: object
                description: Which ClusterExtensions it applies to, by their labels. Without it, all of them.
              windows:
                description: An upgrade starts only while one of these is open. Without any, at any time.
                items:
                  properties:
                    start:
                      description: When it opens, in the five fields of cron, like "0 2 * * SAT".
                      maxLength: 256
                      type: string
                    duration:
                      description: How long it stays open, like 4h or 1h30m.
                      maxLength: 40
                      pattern: ^([0-9]{1,4}(\.[0-9]{1,3})?[dhms]){1,4}$
                      type: string
                    timeZone:
                      default: UTC
                      description: An IANA name, like Europe/Berlin.
                      maxLength: 64
                      type: string
                  required:
                  - start
                  - duration
                  type: object
                maxItems: 32
                type: array
              freezes:
                description: No upgrade starts during one of these.
                items:
                  properties:
                    from:
                      format: date-time
                      type: string
                    until:
                      format: date-time
                      type: string
                    reason:
                      maxLength: 256
                      type: string
                      description: Shown in the status of the extensions that wait.
                  required:
                  - from
                  - until
                  type: object
                  x-kubernetes-validations:
                  - message: until must be later than from
                    rule: self.from < self.until
                maxItems: 64
                type: array
              minimumAge:
                maxLength: 40
                pattern: ^([0-9]{1,4}(\.[0-9]{1,3})?[dhms]){1,4}$
                type: string
                description: How long ago this cluster must have first seen a bundle. Younger ones yield to older ones.
              automaticUpTo:
                enum:
                - Patch
                - Minor
                type: string
                description: A larger step needs approval.
              binding:
                default: false
                description: Only who may update this policy may override it, or relabel an extension out of it.
                type: boolean
            type: object
          status:
            description: A status that kstatus, and so Flux and `helm --wait`, can tell from one about an earlier spec.
            properties:
              conditions:
                items:
                  properties:
                    type:
                      type: string
                    status:
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    reason:
                      type: string
                    message:
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      type: integer
                    lastTransitionTime:
                      format: date-time
                      type: string
                  required:
                  - type
                  - status
                  - reason
                  - message
                  - lastTransitionTime
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              observedGeneration:
                type: integer
                description: The generation of the spec that `Ready` speaks of. It is -1 until there is one.
            type: object
            default:
              observedGeneration: -1
        required:
        - spec
        type: object
