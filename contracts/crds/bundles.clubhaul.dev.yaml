apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: bundles.clubhaul.dev
  labels:
    app.kubernetes.io/part-of: clubhaul
spec:
  group: clubhaul.dev
  scope: Cluster
  names:
    kind: Bundle
    listKind: BundleList
    plural: bundles
    singular: bundle
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Type
      jsonPath: .spec.source.type
      type: string
    - name: Phase
      jsonPath: .status.phase
      type: string
    - name: Format
      jsonPath: .status.format
      type: string
    - name: Age
      jsonPath: .metadata.creationTimestamp
      type: date
    schema:
      openAPIV3Schema:
        description: The content of one release of an operator.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            properties:
              source:
                properties:
                  type:
                    type: string
                    enum:
                    - Image
                  image:
                    properties:
                      ref:
                        description: The image, with a tag or a digest.
                        maxLength: 1000
                        minLength: 1
                        type: string
                    required:
                    - ref
                    type: object
                required:
                - type
                type: object
                x-kubernetes-validations:
                - message: set image when, and only when, type is Image
                  rule: (self.type == 'Image') == has(self.image)
            required:
            - source
            type: object
            x-kubernetes-validations:
            - message: spec cannot be changed; delete the resource and create it again
              rule: self == oldSelf
          status:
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
              phase:
                enum:
                - Pending
                - Unpacked
                - Failing
                type: string
              format:
                type: string
              digest:
                type: string
                description: The SHA-256 of the content. It never changes once it is set.
              resolvedSource:
                properties:
                  type:
                    type: string
                    enum:
                    - Image
                  image:
                    properties:
                      ref:
                        description: The image, with a tag or a digest.
                        maxLength: 1000
                        minLength: 1
                        type: string
                    required:
                    - ref
                    type: object
                required:
                - type
                type: object
                x-kubernetes-validations:
                - message: set image when, and only when, type is Image
                  rule: (self.type == 'Image') == has(self.image)
                description: The source, pinned to what was fetched.
              event:
                description: The event behind a status. Whoever acts on that status names it as the cause, and joins its trace.
                properties:
                  id:
                    type: string
                  time:
                    format: date-time
                    type: string
                  traceparent:
                    type: string
                required:
                - id
                type: object
            type: object
        required:
        - spec
        type: object
