apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clustercatalogs.olm.operatorframework.io
  labels:
    app.kubernetes.io/part-of: clubhaul
spec:
  group: olm.operatorframework.io
  scope: Cluster
  names:
    kind: ClusterCatalog
    listKind: ClusterCatalogList
    plural: clustercatalogs
    singular: clustercatalog
  versions:
  - name: v1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: LastUnpacked
      jsonPath: .status.lastUnpacked
      type: date
    - name: Serving
      jsonPath: .status.conditions[?(@.type=='Serving')].status
      type: string
    - name: Age
      jsonPath: .metadata.creationTimestamp
      type: date
    schema:
      openAPIV3Schema:
        description: A file-based catalog of operators.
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
                      pollIntervalMinutes:
                        minimum: 1
                        type: integer
                        description: How often to look for a new image. Without it, the tag is read once for each change of
                          the spec.
                    required:
                    - ref
                    type: object
                    x-kubernetes-validations:
                    - message: ref needs a tag or a digest, like registry.example/catalog:latest
                      rule: self.ref.contains('@') || self.ref.matches(':[^/]+$')
                    - message: an image named by digest never changes; remove pollIntervalMinutes
                      rule: '!(self.ref.contains(''@'') && has(self.pollIntervalMinutes))'
                required:
                - type
                type: object
                x-kubernetes-validations:
                - message: set image when, and only when, type is Image
                  rule: (self.type == 'Image') == has(self.image)
              priority:
                default: 0
                description: When several catalogs offer a package, the highest priority wins.
                format: int32
                maximum: 2147483647
                minimum: -2147483648
                type: integer
              availabilityMode:
                default: Available
                description: An unavailable catalog is not served and takes no part in decisions.
                enum:
                - Available
                - Unavailable
                type: string
            required:
            - source
            type: object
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
                description: The source of the snapshot, pinned to what was fetched.
              lastUnpacked:
                format: date-time
                type: string
              snapshot:
                type: string
                description: The digest of the last good snapshot.
              packages:
                type: integer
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
