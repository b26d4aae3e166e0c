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
        description: A file-based catalog of operators, or a repository of Helm charts.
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
                    description: Set the field of the same name too.
                    enum:
                    - Image
                    - Git
                    - HTTP
                    - ConfigMaps
                    - Curated
                    - Helm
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
                      pollIntervalMinutes:
                        minimum: 1
                        type: integer
                        description: How often to look for a new commit. Without it, the ref is read once for each change
                          of the spec.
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
                      pollIntervalMinutes:
                        minimum: 1
                        type: integer
                        description: How often to look for a new archive. Without it, the URL is read once for each change
                          of the spec.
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
                  curated:
                    properties:
                      from:
                        description: The ClusterCatalog to follow.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        type: string
                      packages:
                        items:
                          properties:
                            name:
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                              type: string
                            channels:
                              items:
                                maxLength: 253
                                type: string
                              maxItems: 256
                              type: array
                              description: With none, every channel.
                            version:
                              maxLength: 256
                              type: string
                              description: A range, as in a ClusterExtension.
                          required:
                          - name
                          type: object
                        maxItems: 5000
                        minItems: 1
                        type: array
                        description: What to keep, along with its dependencies. Without this list, every package.
                      headsOnly:
                        default: false
                        description: Keep only the head of each channel.
                        type: boolean
                      keepInstalledPaths:
                        default: true
                        description: Also keep the bundles that installed extensions upgrade through.
                        type: boolean
                      platforms:
                        items:
                          maxLength: 64
                          pattern: ^[a-z0-9]+/[a-z0-9_]+$
                          type: string
                        maxItems: 64
                        type: array
                        description: Drop the bundles that support none of these, each written like linux/arm64.
                    required:
                    - from
                    type: object
                  helm:
                    properties:
                      url:
                        description: The folder of index.yaml, like https://charts.example/stable, or of charts, like oci://registry.example/charts.
                        maxLength: 2048
                        minLength: 1
                        type: string
                      charts:
                        items:
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          type: string
                        maxItems: 1000
                        minItems: 1
                        type: array
                        description: Read only these charts. An oci:// repository needs them, since a registry does not list
                          them.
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
                        description: For an index.yaml, and for the archives at the same scheme, host and port.
                      pullSecret:
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        type: string
                        description: A Secret of the type kubernetes.io/dockerconfigjson, for the charts in a registry.
                      pollIntervalMinutes:
                        minimum: 1
                        type: integer
                        description: How often to look for new versions. Without it, the repository is read once for each
                          change of the spec.
                    required:
                    - url
                    type: object
                    x-kubernetes-validations:
                    - message: url must not hold credentials; put them in a Secret and name it in auth
                      rule: '!self.url.matches(''^(?i)(https?://[^/]*@|[a-z]+://[^/@]*:[^/]*@)'')'
                    - message: url must start with https://, http:// or oci://
                      rule: self.url.matches('^(https?|oci)://[^/]')
                    - message: url names the repository; leave out /index.yaml
                      rule: '!self.url.matches(''/index[.]yaml([?]|$)'')'
                    - message: an oci:// repository needs charts
                      rule: '!self.url.startsWith(''oci://'') || has(self.charts)'
                    - message: an oci:// repository takes pullSecret, not auth
                      rule: '!self.url.startsWith(''oci://'') || !has(self.auth)'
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
                - message: set curated when, and only when, type is Curated
                  rule: (self.type == 'Curated') == has(self.curated)
                - message: set helm when, and only when, type is Helm
                  rule: (self.type == 'Helm') == has(self.helm)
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
              hidden:
                default: false
                description: A hidden catalog is served and can be curated, but nothing is installed from it.
                type: boolean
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
              observedGeneration:
                type: integer
                description: The generation of the spec that `Ready` speaks of. It is -1 until there is one.
              resolvedSource:
                description: The source of the snapshot, pinned to what was fetched.
                properties:
                  type:
                    enum:
                    - Image
                    - Git
                    - HTTP
                    - ConfigMaps
                    - Curated
                    - Helm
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
                  curated:
                    properties:
                      from:
                        type: string
                      snapshot:
                        description: The snapshot of that catalog that was curated.
                        type: string
                      rules:
                        description: A digest of the filters and of the installed versions.
                        type: string
                    required:
                    - from
                    - snapshot
                    - rules
                    type: object
                  helm:
                    properties:
                      url:
                        description: The folder of index.yaml, like https://charts.example/stable, or of charts, like oci://registry.example/charts.
                        maxLength: 2048
                        minLength: 1
                        type: string
                      charts:
                        items:
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          type: string
                        maxItems: 1000
                        minItems: 1
                        type: array
                        description: Read only these charts. An oci:// repository needs them, since a registry does not list
                          them.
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
                        description: For an index.yaml, and for the archives at the same scheme, host and port.
                      pullSecret:
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        type: string
                        description: A Secret of the type kubernetes.io/dockerconfigjson, for the charts in a registry.
                      digest:
                        description: Of the index, or of what the tags named.
                        type: string
                    required:
                    - url
                    - digest
                    type: object
                required:
                - type
                type: object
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
              lastUnpacked:
                format: date-time
                type: string
              snapshot:
                type: string
                description: The digest of the last good snapshot.
              packages:
                type: integer
                description: How many packages that snapshot has.
              indexVersion:
                type: integer
                description: A catalog is read once more when a release of Clubhaul keeps more of it than the one that loaded
                  it.
              urls:
                properties:
                  base:
                    description: Add /api/v1/all or /api/v1/metas to read the catalog.
                    type: string
                required:
                - base
                type: object
                x-kubernetes-map-type: atomic
              problems:
                items:
                  type: string
                type: array
                description: The first faults found in that snapshot, and the warnings of its curation.
              lastRefresh:
                type: string
                description: The value of the annotation clubhaul.dev/refresh when the source was last read.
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
            default:
              observedGeneration: -1
        required:
        - spec
        type: object
