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
    - name: Package
      jsonPath: .status.package
      type: string
    - name: Version
      jsonPath: .status.version
      type: string
    - name: Active In
      jsonPath: .status.activeIn
      type: string
    - name: Digest
      jsonPath: .status.digest
      type: string
      priority: 1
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
                    description: Set the field of the same name too. An Upload has none.
                    enum:
                    - Image
                    - Git
                    - HTTP
                    - ConfigMaps
                    - Upload
                    - Snapshot
                    type: string
                  image:
                    properties:
                      ref:
                        description: The image, with a tag or a digest.
                        maxLength: 1000
                        minLength: 1
                        type: string
                      pullSecret:
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        type: string
                        description: |-
                          A Secret of the type kubernetes.io/dockerconfigjson. It is tried before the default one.
                          A catalog's also serves its bundles on the same registry.
                    required:
                    - ref
                    type: object
                  git:
                    properties:
                      repository:
                        description: An https://, http:// or ssh:// URL, or user@host:path.
                        maxLength: 2048
                        minLength: 1
                        type: string
                      directory:
                        maxLength: 1024
                        type: string
                        description: The folder within the repository. Without it, the root.
                      ref:
                        properties:
                          branch:
                            maxLength: 255
                            minLength: 1
                            type: string
                          tag:
                            maxLength: 255
                            minLength: 1
                            type: string
                          commit:
                            maxLength: 40
                            pattern: ^[0-9a-fA-F]{7,40}$
                            type: string
                            description: A full hash is fetched alone. A shortened one needs the whole history.
                        type: object
                        x-kubernetes-validations:
                        - message: set exactly one of branch, tag and commit
                          rule: '(has(self.branch) ? 1 : 0) + (has(self.tag) ? 1 : 0) + (has(self.commit) ? 1 : 0) == 1'
                      auth:
                        properties:
                          secret:
                            properties:
                              name:
                                maxLength: 253
                                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                type: string
                            required:
                            - name
                            type: object
                            description: A Secret with username and password. For Git over SSH, with ssh-privatekey and ssh-knownhosts.
                        required:
                        - secret
                        type: object
                    required:
                    - repository
                    - ref
                    type: object
                    x-kubernetes-validations:
                    - message: repository must not hold credentials; put them in a Secret and name it in auth
                      rule: '!self.repository.matches(''^(?i)(https?://[^/]*@|[a-z]+://[^/@]*:[^/]*@)'')'
                  http:
                    properties:
                      url:
                        description: A gzipped tar.
                        maxLength: 2048
                        minLength: 1
                        type: string
                      sha256:
                        maxLength: 71
                        pattern: ^(sha256:)?[0-9a-fA-F]{64}$
                        type: string
                        description: The checksum that the download must have.
                      directory:
                        maxLength: 1024
                        type: string
                        description: The folder within the archive. Without it, the root.
                      auth:
                        properties:
                          secret:
                            properties:
                              name:
                                maxLength: 253
                                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                type: string
                            required:
                            - name
                            type: object
                            description: A Secret with username and password. For Git over SSH, with ssh-privatekey and ssh-knownhosts.
                        required:
                        - secret
                        type: object
                    required:
                    - url
                    type: object
                    x-kubernetes-validations:
                    - message: url must not hold credentials; put them in a Secret and name it in auth
                      rule: '!self.url.matches(''^(?i)(https?://[^/]*@|[a-z]+://[^/@]*:[^/]*@)'')'
                  configMaps:
                    items:
                      properties:
                        configMap:
                          properties:
                            name:
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                              type: string
                          required:
                          - name
                          type: object
                          description: An immutable ConfigMap. Each of its keys is a file.
                        path:
                          maxLength: 1024
                          type: string
                          description: The folder that its files go into. Without it, the root.
                        archive:
                          type: boolean
                          description: Its data is a piece of a gzipped tar. Pieces of one path are joined in the order of
                            this list and unpacked.
                      required:
                      - configMap
                      type: object
                    maxItems: 500
                    minItems: 1
                    type: array
                  snapshot:
                    description: A bundle that a catalog holds as olm.bundle.object properties, with no image. Only decisions
                      name this.
                    properties:
                      digest:
                        description: The catalog's snapshot.
                        maxLength: 71
                        pattern: ^sha256:[0-9a-f]{64}$
                        type: string
                      package:
                        maxLength: 255
                        minLength: 1
                        type: string
                      bundle:
                        maxLength: 255
                        minLength: 1
                        type: string
                    required:
                    - digest
                    - package
                    - bundle
                    type: object
                required:
                - type
                type: object
                x-kubernetes-validations:
                - message: set image when, and only when, type is Image
                  rule: (self.type == 'Image') == has(self.image)
                - message: set git when, and only when, type is Git
                  rule: (self.type == 'Git') == has(self.git)
                - message: set http when, and only when, type is HTTP
                  rule: (self.type == 'HTTP') == has(self.http)
                - message: set configMaps when, and only when, type is ConfigMaps
                  rule: (self.type == 'ConfigMaps') == has(self.configMaps)
                - message: set snapshot when, and only when, type is Snapshot
                  rule: (self.type == 'Snapshot') == has(self.snapshot)
            required:
            - source
            type: object
            x-kubernetes-validations:
            - message: spec cannot be changed; create another resource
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
                description: plain+v0, registry+v1 or helm+v3, as detected from the content.
              package:
                type: string
              version:
                type: string
                description: What the content says of itself. Plain manifests need not say.
              facts:
                type: object
                description: What the resolver needs to know, as a catalog would have said it.
                x-kubernetes-preserve-unknown-fields: true
                x-kubernetes-map-type: atomic
              digest:
                type: string
                description: The SHA-256 of the content. It never changes once it is set.
              resolvedSource:
                properties:
                  type:
                    description: Set the field of the same name too. An Upload has none.
                    enum:
                    - Image
                    - Git
                    - HTTP
                    - ConfigMaps
                    - Upload
                    - Snapshot
                    type: string
                  image:
                    properties:
                      ref:
                        description: The image, with a tag or a digest.
                        maxLength: 1000
                        minLength: 1
                        type: string
                      pullSecret:
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        type: string
                        description: |-
                          A Secret of the type kubernetes.io/dockerconfigjson. It is tried before the default one.
                          A catalog's also serves its bundles on the same registry.
                    required:
                    - ref
                    type: object
                  git:
                    properties:
                      repository:
                        description: An https://, http:// or ssh:// URL, or user@host:path.
                        maxLength: 2048
                        minLength: 1
                        type: string
                      directory:
                        maxLength: 1024
                        type: string
                        description: The folder within the repository. Without it, the root.
                      ref:
                        properties:
                          branch:
                            maxLength: 255
                            minLength: 1
                            type: string
                          tag:
                            maxLength: 255
                            minLength: 1
                            type: string
                          commit:
                            maxLength: 40
                            pattern: ^[0-9a-fA-F]{7,40}$
                            type: string
                            description: A full hash is fetched alone. A shortened one needs the whole history.
                        type: object
                        x-kubernetes-validations:
                        - message: set exactly one of branch, tag and commit
                          rule: '(has(self.branch) ? 1 : 0) + (has(self.tag) ? 1 : 0) + (has(self.commit) ? 1 : 0) == 1'
                      auth:
                        properties:
                          secret:
                            properties:
                              name:
                                maxLength: 253
                                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                type: string
                            required:
                            - name
                            type: object
                            description: A Secret with username and password. For Git over SSH, with ssh-privatekey and ssh-knownhosts.
                        required:
                        - secret
                        type: object
                    required:
                    - repository
                    - ref
                    type: object
                    x-kubernetes-validations:
                    - message: repository must not hold credentials; put them in a Secret and name it in auth
                      rule: '!self.repository.matches(''^(?i)(https?://[^/]*@|[a-z]+://[^/@]*:[^/]*@)'')'
                  http:
                    properties:
                      url:
                        description: A gzipped tar.
                        maxLength: 2048
                        minLength: 1
                        type: string
                      sha256:
                        maxLength: 71
                        pattern: ^(sha256:)?[0-9a-fA-F]{64}$
                        type: string
                        description: The checksum that the download must have.
                      directory:
                        maxLength: 1024
                        type: string
                        description: The folder within the archive. Without it, the root.
                      auth:
                        properties:
                          secret:
                            properties:
                              name:
                                maxLength: 253
                                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                type: string
                            required:
                            - name
                            type: object
                            description: A Secret with username and password. For Git over SSH, with ssh-privatekey and ssh-knownhosts.
                        required:
                        - secret
                        type: object
                    required:
                    - url
                    type: object
                    x-kubernetes-validations:
                    - message: url must not hold credentials; put them in a Secret and name it in auth
                      rule: '!self.url.matches(''^(?i)(https?://[^/]*@|[a-z]+://[^/@]*:[^/]*@)'')'
                  configMaps:
                    items:
                      properties:
                        configMap:
                          properties:
                            name:
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                              type: string
                          required:
                          - name
                          type: object
                          description: An immutable ConfigMap. Each of its keys is a file.
                        path:
                          maxLength: 1024
                          type: string
                          description: The folder that its files go into. Without it, the root.
                        archive:
                          type: boolean
                          description: Its data is a piece of a gzipped tar. Pieces of one path are joined in the order of
                            this list and unpacked.
                      required:
                      - configMap
                      type: object
                    maxItems: 500
                    minItems: 1
                    type: array
                  snapshot:
                    description: A bundle that a catalog holds as olm.bundle.object properties, with no image. Only decisions
                      name this.
                    properties:
                      digest:
                        description: The catalog's snapshot.
                        maxLength: 71
                        pattern: ^sha256:[0-9a-f]{64}$
                        type: string
                      package:
                        maxLength: 255
                        minLength: 1
                        type: string
                      bundle:
                        maxLength: 255
                        minLength: 1
                        type: string
                    required:
                    - digest
                    - package
                    - bundle
                    type: object
                required:
                - type
                type: object
                x-kubernetes-validations:
                - message: set image when, and only when, type is Image
                  rule: (self.type == 'Image') == has(self.image)
                - message: set git when, and only when, type is Git
                  rule: (self.type == 'Git') == has(self.git)
                - message: set http when, and only when, type is HTTP
                  rule: (self.type == 'HTTP') == has(self.http)
                - message: set configMaps when, and only when, type is ConfigMaps
                  rule: (self.type == 'ConfigMaps') == has(self.configMaps)
                - message: set snapshot when, and only when, type is Snapshot
                  rule: (self.type == 'Snapshot') == has(self.snapshot)
                description: The source, pinned to what was fetched.
                x-kubernetes-map-type: atomic
              trust:
                description: What the SourcePolicies say of that source now. Absent when none matches.
                properties:
                  passed:
                    type: boolean
                    description: Absent while the signatures cannot be read.
                  policies:
                    items:
                      type: string
                    type: array
                  signers:
                    items:
                      type: string
                    type: array
                    description: The keys, by their SHA-256, or the keyless identities that were verified.
                  message:
                    type: string
                  checked:
                    description: A digest of the policies and the content. While it stays the same, what passed is not checked
                      again.
                    type: string
                required:
                - policies
                - message
                - checked
                type: object
                x-kubernetes-map-type: atomic
              activeIn:
                items:
                  type: string
                type: array
                description: The extensions that run this content, or are moving to it.
              contentUrl:
                type: string
                description: Where the content is uploaded and downloaded, by those whom RBAC allows bundles/content.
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
                x-kubernetes-map-type: atomic
            type: object
        required:
        - spec
        type: object
