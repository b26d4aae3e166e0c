apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: extensions.clubhaul.dev
  labels:
    app.kubernetes.io/part-of: clubhaul
spec:
  group: clubhaul.dev
  scope: Cluster
  names:
    kind: Extension
    listKind: ExtensionList
    plural: extensions
    singular: extension
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Installed Bundle
      jsonPath: .status.install.bundle.name
      type: string
    - name: Version
      jsonPath: .status.install.bundle.version
      type: string
    - name: Installed
      jsonPath: .status.conditions[?(@.type=='Installed')].status
      type: string
    - name: Progressing
      jsonPath: .status.conditions[?(@.type=='Progressing')].status
      type: string
    - name: Ready
      jsonPath: .status.conditions[?(@.type=='Ready')].status
      type: string
    - name: Age
      jsonPath: .metadata.creationTimestamp
      type: date
    schema:
      openAPIV3Schema:
        description: An operator that should be installed and kept upgraded.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            properties:
              namespace:
                description: Where the bundle's namespaced objects go. It must exist, unless `install.createNamespace` is
                  set.
                maxLength: 63
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                type: string
                x-kubernetes-validations:
                - message: namespace cannot be changed; delete the extension with --cascade=orphan, which keeps the operator
                    and its data, and create it again
                  rule: self == oldSelf
              serviceAccount:
                properties:
                  name:
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                required:
                - name
                type: object
                description: An account in that namespace, which every read and write of installed objects impersonates.
              source:
                properties:
                  sourceType:
                    description: Set the field of the same name too.
                    enum:
                    - Catalog
                    - Bundle
                    type: string
                  catalog:
                    properties:
                      packageName:
                        description: The package, as `clubhaul catalog list` names it. It cannot be changed.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        type: string
                        x-kubernetes-validations:
                        - message: packageName cannot be changed; create another extension for the other package
                          rule: self == oldSelf
                      version:
                        maxLength: 256
                        type: string
                        description: A version or a range, like 1.2.x or ">=1.2 <2".
                      channels:
                        items:
                          maxLength: 253
                          type: string
                        maxItems: 256
                        type: array
                        description: The channels to choose from. Without any, all of them.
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
                        description: Which catalogs to look in. Without it, all of them.
                      upgradeConstraintPolicy:
                        default: CatalogProvided
                        description: SelfCertified ignores the catalog's upgrade edges, and so allows a downgrade.
                        enum:
                        - CatalogProvided
                        - SelfCertified
                        type: string
                    required:
                    - packageName
                    type: object
                  bundle:
                    properties:
                      name:
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        type: string
                        description: One Bundle. Set this or the selector.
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
                        description: Of the Bundles that match, the highest version is taken, or else the newest.
                    type: object
                    x-kubernetes-validations:
                    - message: set either name or selector
                      rule: has(self.name) != has(self.selector)
                required:
                - sourceType
                type: object
                x-kubernetes-validations:
                - message: set catalog when, and only when, sourceType is Catalog
                  rule: (self.sourceType == 'Catalog') == has(self.catalog)
                - message: set bundle when, and only when, sourceType is Bundle
                  rule: (self.sourceType == 'Bundle') == has(self.bundle)
              pinnedContent:
                properties:
                  version:
                    description: The version, or the Bundle, that this is about. Other releases are not checked.
                    maxLength: 256
                    minLength: 1
                    type: string
                  digest:
                    description: Its `status.install.digest` on the cluster that it was tried on.
                    pattern: ^sha256:[0-9a-f]{64}$
                    type: string
                required:
                - version
                - digest
                type: object
                description: What `clubhaul export --pin` sets. That version is not installed with any other content.
              config:
                properties:
                  configType:
                    type: string
                    enum:
                    - Inline
                  inline:
                    type: object
                    description: A chart's values, or a registry+v1 bundle's watchNamespace, deploymentConfig and the like.
                    x-kubernetes-preserve-unknown-fields: true
                  valuesFrom:
                    items:
                      properties:
                        secret:
                          properties:
                            name:
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                              type: string
                            key:
                              default: values.yaml
                              maxLength: 253
                              pattern: ^[-._a-zA-Z0-9]+$
                              type: string
                          required:
                          - name
                          type: object
                        configMap:
                          properties:
                            name:
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                              type: string
                            key:
                              default: values.yaml
                              maxLength: 253
                              pattern: ^[-._a-zA-Z0-9]+$
                              type: string
                          required:
                          - name
                          type: object
                        path:
                          maxLength: 256
                          minLength: 1
                          type: string
                          description: A name as for --set, like cloud.region. The key's text becomes this one value, instead
                            of being read as YAML.
                      type: object
                      x-kubernetes-validations:
                      - message: set either secret or configMap
                        rule: has(self.secret) != has(self.configMap)
                    maxItems: 32
                    type: array
                    description: More values for a chart, from the extension's namespace. Later ones win, and `inline` wins
                      over all.
                required:
                - configType
                type: object
                x-kubernetes-validations:
                - message: set inline or valuesFrom
                  rule: has(self.inline) || has(self.valuesFrom)
              approval:
                properties:
                  mode:
                    default: Automatic
                    description: With Manual, each install or upgrade waits for `approved`.
                    enum:
                    - Automatic
                    - Manual
                    type: string
                  approved:
                    type: string
                    description: The version, or the Bundle, that may be installed. It covers each hop towards it.
                  digest:
                    pattern: ^(sha256:[0-9a-f]{64})?$
                    type: string
                    description: '`status.pending.digest` as it was reviewed. Other content waits for a new approval.'
                  by:
                    maxLength: 1024
                    type: string
                    description: Who approved. Admission accepts only the name of the user who changes the approval.
                  override:
                    properties:
                      version:
                        description: The version, or the Bundle, that is urgent. Later ones wait as usual.
                        maxLength: 256
                        minLength: 1
                        type: string
                      reason:
                        description: Why it cannot wait. It goes into the history.
                        maxLength: 1024
                        minLength: 1
                        type: string
                    required:
                    - version
                    - reason
                    type: object
                    description: Lets an urgent fix pass the windows, freezes and minimum age of every ExtensionPolicy.
                type: object
              dependencies:
                default: Manual
                description: Manual waits and says what to add. Automatic creates the extensions that are needed.
                enum:
                - Manual
                - Automatic
                type: string
              rollback:
                properties:
                  to:
                    description: The version, or the Bundle, of a completed revision. It is returned to while an avoided release
                      runs.
                    maxLength: 256
                    minLength: 1
                    type: string
                  avoid:
                    description: The releases to keep away, along with the versions between `to` and them. Later ones are
                      taken as usual.
                    items:
                      maxLength: 256
                      minLength: 1
                      type: string
                    maxItems: 256
                    type: array
                  configuration:
                    description: '`config.inline`, `install.components` and `install.patches`, which a rollback restores together.'
                    properties:
                      inline:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      components:
                        default: All
                        enum:
                        - All
                        - APIs
                        - Controller
                        type: string
                      patches:
                        items:
                          properties:
                            target:
                              description: Without it, the object that a strategic-merge patch itself names.
                              properties:
                                group:
                                  type: string
                                version:
                                  type: string
                                kind:
                                  type: string
                                name:
                                  type: string
                                namespace:
                                  type: string
                                labelSelector:
                                  type: string
                                annotationSelector:
                                  type: string
                              type: object
                            patch:
                              description: A strategic-merge patch or a JSON patch, as YAML or JSON.
                              maxLength: 65536
                              minLength: 1
                              type: string
                          required:
                          - patch
                          type: object
                        maxItems: 64
                        type: array
                    type: object
                  stored:
                    properties:
                      revision:
                        type: integer
                      digest:
                        type: string
                    required:
                    - revision
                    - digest
                    type: object
                    description: Where a configuration is that would not fit here. `configuration` then has only what decides
                      the scope.
                  insteadOf:
                    type: string
                    description: The digest of the spec's own configuration. Once that is edited, `configuration` no longer
                      stands in for it.
                  values:
                    properties:
                      revision:
                        type: integer
                      digest:
                        type: string
                      insteadOf:
                        type: string
                        description: '`status.valuesDigest` at the time. Once those values change, they are used again.'
                    required:
                    - revision
                    - digest
                    type: object
                    description: The revision whose values stand in for those of `config.valuesFrom`.
                required:
                - to
                type: object
                x-kubernetes-validations:
                - message: set configuration and insteadOf together
                  rule: has(self.configuration) == has(self.insteadOf)
                description: What `clubhaul rollback` sets. Remove it to let the avoided releases back in.
              onFailure:
                default: Wait
                description: Wait retries and takes any newer bundle. Rollback returns to the last completed revision.
                enum:
                - Wait
                - Rollback
                type: string
              progressDeadlineMinutes:
                default: 10
                description: A pivot that is not healthy after this long has failed. Time in which the cluster is at fault
                  does not count.
                maximum: 720
                minimum: 1
                type: integer
              paused:
                default: false
                description: Stops every write to installed objects, apart from uninstalling and renewing certificates.
                type: boolean
              revisionHistoryLimit:
                default: 5
                description: How many revisions are kept, to compare and to roll back to.
                maximum: 100
                minimum: 1
                type: integer
              install:
                properties:
                  components:
                    default: All
                    description: APIs is the CRDs, and Controller the rest, so that several controllers can share one set
                      of APIs.
                    enum:
                    - All
                    - APIs
                    - Controller
                    type: string
                  preflight:
                    properties:
                      crdUpgradeSafety:
                        properties:
                          enforcement:
                            default: LiveData
                            description: LiveData blocks a CRD change that breaks a stored object, and Strict any that could.
                            enum:
                            - LiveData
                            - Strict
                            - None
                            type: string
                        type: object
                    type: object
                  createNamespace:
                    default: false
                    description: Create the namespace if it is missing, from the bundle's suggested template. It is never
                      deleted.
                    type: boolean
                  userRoles:
                    default: true
                    description: Let a namespace's admins, editors and viewers use the operator's namespaced kinds.
                    type: boolean
                  ignoreFields:
                    items:
                      properties:
                        target:
                          description: The installed objects that have all of the fields given here.
                          properties:
                            group:
                              type: string
                            kind:
                              type: string
                            name:
                              type: string
                            namespace:
                              type: string
                          type: object
                        paths:
                          description: JSON pointers, like /spec/replicas.
                          items:
                            maxLength: 512
                            pattern: ^/.
                            type: string
                          maxItems: 64
                          minItems: 1
                          type: array
                      required:
                      - paths
                      type: object
                    maxItems: 64
                    type: array
                    description: Fields that are set when their object is created, and then left to others.
                  patches:
                    items:
                      properties:
                        target:
                          description: Without it, the object that a strategic-merge patch itself names.
                          properties:
                            group:
                              type: string
                            version:
                              type: string
                            kind:
                              type: string
                            name:
                              type: string
                            namespace:
                              type: string
                            labelSelector:
                              type: string
                            annotationSelector:
                              type: string
                          type: object
                        patch:
                          description: A strategic-merge patch or a JSON patch, as YAML or JSON.
                          maxLength: 65536
                          minLength: 1
                          type: string
                      required:
                      - patch
                      type: object
                    maxItems: 64
                    type: array
                    description: Changes to the rendered objects, made in order.
                  storageMigration:
                    default: Automatic
                    description: Whether Clubhaul rewrites stored objects when a release drops a CRD version that they may
                      be stored in.
                    enum:
                    - Automatic
                    - Manual
                    type: string
                  operands:
                    default: Watch
                    description: Watch holds the next upgrade while a custom resource that was ready before the last one is
                      not.
                    enum:
                    - Watch
                    - Ignore
                    type: string
                  releaseName:
                    maxLength: 53
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                    description: What a chart sees as .Release.Name. By default, the extension's name. It cannot be changed.
                type: object
              uninstall:
                properties:
                  crds:
                    default: DeleteIfEmpty
                    description: What becomes of the CRDs. Delete also deletes every custom resource of them.
                    enum:
                    - DeleteIfEmpty
                    - Keep
                    - Delete
                    type: string
                  hooks:
                    default: Run
                    description: Whether a chart's pre-delete and post-delete hooks run. Some of them destroy data.
                    enum:
                    - Run
                    - Skip
                    type: string
                type: object
            required:
            - namespace
            - source
            type: object
            x-kubernetes-validations:
            - message: install.releaseName cannot be changed
              rule: '(has(self.install) && has(self.install.releaseName) ? self.install.releaseName : '''') == (has(oldSelf.install)
                && has(oldSelf.install.releaseName) ? oldSelf.install.releaseName : '''')'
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
              resolution:
                properties:
                  id:
                    description: The id of the `resolution.decided` event.
                    type: string
                  uid:
                    type: string
                  generation:
                    description: The generation of the spec that was decided on.
                    type: integer
                  history:
                    description: Which event stream holds the decision. A stream that was lost and made again has another
                      id.
                    type: string
                  news:
                    description: A digest of what the decision says, by which a repeat of it is known.
                    type: string
                  target:
                    description: What should run. With a refusal, what keeps running, if anything.
                    properties:
                      name:
                        type: string
                      version:
                        type: string
                      package:
                        type: string
                      catalog:
                        type: string
                      bundle:
                        description: The name of the Bundle resource that holds its content.
                        type: string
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
                                  rule: '(has(self.branch) ? 1 : 0) + (has(self.tag) ? 1 : 0) + (has(self.commit) ? 1 : 0)
                                    == 1'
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
                                    description: A Secret with username and password. For Git over SSH, with ssh-privatekey
                                      and ssh-knownhosts.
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
                                    description: A Secret with username and password. For Git over SSH, with ssh-privatekey
                                      and ssh-knownhosts.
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
                                  description: Its data is a piece of a gzipped tar. Pieces of one path are joined in the
                                    order of this list and unpacked.
                              required:
                              - configMap
                              type: object
                            maxItems: 500
                            minItems: 1
                            type: array
                          snapshot:
                            description: A bundle that a catalog holds as olm.bundle.object properties, with no image. Only
                              decisions name this.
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
                      facts:
                        description: What the resolver knows of the bundle, kept here so that it outlives the catalog.
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                    required:
                    - name
                    - version
                    - package
                    - bundle
                    - source
                    - facts
                    type: object
                  refused:
                    default: false
                    type: boolean
                  action:
                    enum:
                    - install
                    - upgrade
                    - rollback
                    - keep
                    - refuse
                    type: string
                    description: What the decision asked for when it was made.
                  then:
                    description: The versions that follow the target, up to the one that is aimed at.
                    items:
                      type: string
                    type: array
                  held:
                    type: string
                    description: The highest version that a pin, a constraint or a wait holds back.
                  approved:
                    default: true
                    description: Whether `spec.approval` covers the step. Until it does, the step is only proposed.
                    type: boolean
                  exceeds:
                    type: string
                    description: |-
                      The `automaticUpTo` of an ExtensionPolicy, if the step is larger and so needs approval. ChartMajor for a
                      step to another major version of a chart.
                  approvalProblem:
                    type: string
                    description: Why `spec.approval` has no effect, if it names no release that can be reached.
                  urgent:
                    type: boolean
                    description: Whether `spec.approval.override` covers the step.
                  opensAt:
                    format: date-time
                    type: string
                    description: When the first of the releases that `minimumAge` holds back is old enough.
                  firstSeen:
                    format: date-time
                    type: string
                    description: When this cluster first saw the newest of the releases that an upgrade leads through.
                  providers:
                    description: The extensions that meet the target's needs.
                    items:
                      type: string
                    type: array
                  after:
                    description: The extensions that must be ready on their own decisions before the step starts.
                    items:
                      type: string
                    type: array
                  together:
                    items:
                      type: string
                    type: array
                    description: The extensions that must move with it or right after it. Their windows and freezes hold it
                      too.
                  watch:
                    items:
                      type: string
                    type: array
                    description: With `watchNamespaceSelector`, the namespaces to watch. An empty list means none, and never
                      all.
                  message:
                    type: string
                  event:
                    description: The event behind a status. Whoever acts on that status names it as the cause, and joins its
                      trace.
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
                required:
                - id
                - uid
                - generation
                - history
                - news
                - message
                - event
                type: object
                x-kubernetes-map-type: atomic
              install:
                description: What the last completed pivot installed.
                properties:
                  bundle:
                    properties:
                      name:
                        type: string
                      version:
                        type: string
                    required:
                    - name
                    - version
                    type: object
                  target:
                    description: A bundle that a decision chose. The applier copies it whole into its own status.
                    properties:
                      name:
                        type: string
                      version:
                        type: string
                      package:
                        type: string
                      catalog:
                        type: string
                      bundle:
                        description: The name of the Bundle resource that holds its content.
                        type: string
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
                                  rule: '(has(self.branch) ? 1 : 0) + (has(self.tag) ? 1 : 0) + (has(self.commit) ? 1 : 0)
                                    == 1'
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
                                    description: A Secret with username and password. For Git over SSH, with ssh-privatekey
                                      and ssh-knownhosts.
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
                                    description: A Secret with username and password. For Git over SSH, with ssh-privatekey
                                      and ssh-knownhosts.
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
                                  description: Its data is a piece of a gzipped tar. Pieces of one path are joined in the
                                    order of this list and unpacked.
                              required:
                              - configMap
                              type: object
                            maxItems: 500
                            minItems: 1
                            type: array
                          snapshot:
                            description: A bundle that a catalog holds as olm.bundle.object properties, with no image. Only
                              decisions name this.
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
                      facts:
                        description: What the resolver knows of the bundle, kept here so that it outlives the catalog.
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                    required:
                    - name
                    - version
                    - package
                    - bundle
                    - source
                    - facts
                    type: object
                  digest:
                    type: string
                  decision:
                    type: string
                  revision:
                    type: integer
                  providers:
                    items:
                      type: string
                    type: array
                    description: The extensions that it needs. They are not uninstalled while it is installed.
                  event:
                    description: The event behind a status. Whoever acts on that status names it as the cause, and joins its
                      trace.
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
                  previous:
                    description: What an upgrade replaced. It counts as installed again if the upgrade crashes soon after
                      it completed.
                    properties:
                      bundle:
                        properties:
                          name:
                            type: string
                          version:
                            type: string
                        required:
                        - name
                        - version
                        type: object
                      target:
                        description: A bundle that a decision chose. The applier copies it whole into its own status.
                        properties:
                          name:
                            type: string
                          version:
                            type: string
                          package:
                            type: string
                          catalog:
                            type: string
                          bundle:
                            description: The name of the Bundle resource that holds its content.
                            type: string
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
                                      rule: '(has(self.branch) ? 1 : 0) + (has(self.tag) ? 1 : 0) + (has(self.commit) ? 1
                                        : 0) == 1'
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
                                        description: A Secret with username and password. For Git over SSH, with ssh-privatekey
                                          and ssh-knownhosts.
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
                                        description: A Secret with username and password. For Git over SSH, with ssh-privatekey
                                          and ssh-knownhosts.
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
                                      description: Its data is a piece of a gzipped tar. Pieces of one path are joined in
                                        the order of this list and unpacked.
                                  required:
                                  - configMap
                                  type: object
                                maxItems: 500
                                minItems: 1
                                type: array
                              snapshot:
                                description: A bundle that a catalog holds as olm.bundle.object properties, with no image.
                                  Only decisions name this.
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
                          facts:
                            description: What the resolver knows of the bundle, kept here so that it outlives the catalog.
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                        required:
                        - name
                        - version
                        - package
                        - bundle
                        - source
                        - facts
                        type: object
                      digest:
                        type: string
                      decision:
                        type: string
                      revision:
                        type: integer
                      providers:
                        items:
                          type: string
                        type: array
                        description: The extensions that it needs. They are not uninstalled while it is installed.
                      event:
                        description: The event behind a status. Whoever acts on that status names it as the cause, and joins
                          its trace.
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
                    required:
                    - bundle
                    - target
                    - digest
                    - decision
                    - revision
                    - event
                    type: object
                  fault:
                    description: The foremost of the present faults.
                    properties:
                      reason:
                        type: string
                      blame:
                        description: Only a fault of the bundle lets a successor skip it before a deadline.
                        enum:
                        - Bundle
                        - Configuration
                        - Permission
                        - Cluster
                        type: string
                      since:
                        format: date-time
                        type: string
                    required:
                    - reason
                    - blame
                    - since
                    type: object
                  unhealthy:
                    description: The `extension.unhealthy` event that no recovery has followed yet.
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
                  operands:
                    description: The custom resources that were ready before an upgrade.
                    properties:
                      count:
                        type: integer
                      revision:
                        description: The revision whose Secret says which they are.
                        type: integer
                      notedAt:
                        format: date-time
                        type: string
                      approved:
                        type: string
                        description: '`spec.approval.approved` at that time. Only a later approval passes them.'
                      until:
                        format: date-time
                        type: string
                        description: When the upgrade's probation ends. After that they are watched only while one is not
                          ready.
                      notReady:
                        description: The first of those that have stopped being ready.
                        items:
                          type: string
                        type: array
                      notReadyCount:
                        default: 0
                        type: integer
                      closedAt:
                        format: date-time
                        type: string
                        description: Since when one has not been ready, or another upgrade has waited.
                    required:
                    - count
                    - revision
                    - notedAt
                    type: object
                required:
                - bundle
                - target
                - digest
                - decision
                - revision
                - event
                type: object
                x-kubernetes-map-type: atomic
              pivot:
                description: A move to another bundle, or another configuration, that has started and not completed.
                properties:
                  target:
                    description: A bundle that a decision chose. The applier copies it whole into its own status.
                    properties:
                      name:
                        type: string
                      version:
                        type: string
                      package:
                        type: string
                      catalog:
                        type: string
                      bundle:
                        description: The name of the Bundle resource that holds its content.
                        type: string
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
                                  rule: '(has(self.branch) ? 1 : 0) + (has(self.tag) ? 1 : 0) + (has(self.commit) ? 1 : 0)
                                    == 1'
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
                                    description: A Secret with username and password. For Git over SSH, with ssh-privatekey
                                      and ssh-knownhosts.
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
                                    description: A Secret with username and password. For Git over SSH, with ssh-privatekey
                                      and ssh-knownhosts.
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
                                  description: Its data is a piece of a gzipped tar. Pieces of one path are joined in the
                                    order of this list and unpacked.
                              required:
                              - configMap
                              type: object
                            maxItems: 500
                            minItems: 1
                            type: array
                          snapshot:
                            description: A bundle that a catalog holds as olm.bundle.object properties, with no image. Only
                              decisions name this.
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
                      facts:
                        description: What the resolver knows of the bundle, kept here so that it outlives the catalog.
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                    required:
                    - name
                    - version
                    - package
                    - bundle
                    - source
                    - facts
                    type: object
                  decision:
                    type: string
                  revision:
                    type: integer
                  startedAt:
                    description: The deadline is counted from here. Resuming a paused extension sets it anew.
                    format: date-time
                    type: string
                  excusedSeconds:
                    type: integer
                    description: The time since then in which the release could make no progress. It does not count towards
                      the deadline.
                  clockStoppedAt:
                    format: date-time
                    type: string
                    description: Since when that has been so again.
                  clockResumedAt:
                    format: date-time
                    type: string
                  event:
                    description: The event behind a status. Whoever acts on that status names it as the cause, and joins its
                      trace.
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
                  hooks:
                    items:
                      type: string
                    type: array
                    description: The events whose hooks have yet to finish, such as pre-upgrade.
                  hooking:
                    type: boolean
                    description: Whether those of the first of these events are under way.
                  replaces:
                    type: integer
                    description: Until its first hooks have finished, the revision whose objects are still in place.
                  operands:
                    description: The custom resources that were ready before an upgrade.
                    properties:
                      count:
                        type: integer
                      revision:
                        description: The revision whose Secret says which they are.
                        type: integer
                      notedAt:
                        format: date-time
                        type: string
                      approved:
                        type: string
                        description: '`spec.approval.approved` at that time. Only a later approval passes them.'
                      until:
                        format: date-time
                        type: string
                        description: When the upgrade's probation ends. After that they are watched only while one is not
                          ready.
                      notReady:
                        description: The first of those that have stopped being ready.
                        items:
                          type: string
                        type: array
                      notReadyCount:
                        default: 0
                        type: integer
                      closedAt:
                        format: date-time
                        type: string
                        description: Since when one has not been ready, or another upgrade has waited.
                    required:
                    - count
                    - revision
                    - notedAt
                    type: object
                  applied:
                    type: boolean
                    description: Whether its workloads have been written, so that it is rolling out.
                  availableSince:
                    format: date-time
                    type: string
                  stuck:
                    type: string
                    description: Why it does not get on, once that has lasted. Only `stuckPivots` lets a successor skip the
                      bundle.
                  fault:
                    description: The foremost of the present faults.
                    properties:
                      reason:
                        type: string
                      blame:
                        description: Only a fault of the bundle lets a successor skip it before a deadline.
                        enum:
                        - Bundle
                        - Configuration
                        - Permission
                        - Cluster
                        type: string
                      since:
                        format: date-time
                        type: string
                    required:
                    - reason
                    - blame
                    - since
                    type: object
                required:
                - target
                - decision
                - revision
                - startedAt
                - event
                type: object
                x-kubernetes-map-type: atomic
              pending:
                description: A pivot that is decided and has not started.
                properties:
                  target:
                    description: A bundle that a decision chose. The applier copies it whole into its own status.
                    properties:
                      name:
                        type: string
                      version:
                        type: string
                      package:
                        type: string
                      catalog:
                        type: string
                      bundle:
                        description: The name of the Bundle resource that holds its content.
                        type: string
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
                                  rule: '(has(self.branch) ? 1 : 0) + (has(self.tag) ? 1 : 0) + (has(self.commit) ? 1 : 0)
                                    == 1'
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
                                    description: A Secret with username and password. For Git over SSH, with ssh-privatekey
                                      and ssh-knownhosts.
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
                                    description: A Secret with username and password. For Git over SSH, with ssh-privatekey
                                      and ssh-knownhosts.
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
                                  description: Its data is a piece of a gzipped tar. Pieces of one path are joined in the
                                    order of this list and unpacked.
                              required:
                              - configMap
                              type: object
                            maxItems: 500
                            minItems: 1
                            type: array
                          snapshot:
                            description: A bundle that a catalog holds as olm.bundle.object properties, with no image. Only
                              decisions name this.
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
                      facts:
                        description: What the resolver knows of the bundle, kept here so that it outlives the catalog.
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                    required:
                    - name
                    - version
                    - package
                    - bundle
                    - source
                    - facts
                    type: object
                  waitingFor:
                    enum:
                    - Content
                    - Resume
                    - Approval
                    - Providers
                    - Policy
                    - Freeze
                    - Window
                    - Operator
                    - Operands
                    - Preflight
                    type: string
                  since:
                    format: date-time
                    type: string
                  message:
                    type: string
                  opensAt:
                    format: date-time
                    type: string
                    description: When every window is open and no freeze holds, if that is known.
                  digest:
                    type: string
                    description: The digest of the content, once it is unpacked. It is what `approval.digest` names.
                  changes:
                    description: What a pivot would change. Fields are named, and their values are not shown.
                    properties:
                      permissionsGained:
                        items:
                          type: string
                        type: array
                      crdFindings:
                        items:
                          type: string
                        type: array
                      imagesAdded:
                        items:
                          type: string
                        type: array
                      imagesRemoved:
                        items:
                          type: string
                        type: array
                      added:
                        items:
                          type: string
                        type: array
                      changed:
                        items:
                          type: string
                        type: array
                      removed:
                        items:
                          type: string
                        type: array
                      needs:
                        description: What its pods need and the bundle does not ship.
                        items:
                          type: string
                        type: array
                      patches:
                        description: What each of `install.patches` does to the new objects.
                        items:
                          type: string
                        type: array
                      hooks:
                        items:
                          type: string
                        type: array
                        description: A chart's hooks, in the order in which they run.
                      migrations:
                        items:
                          type: string
                        type: array
                        description: The CRDs whose objects have to be rewritten first, since a version goes in which they
                          may be stored.
                    type: object
                  compared:
                    type: string
                    description: A digest of the two sides that `changes` compares.
                  fault:
                    description: The foremost of the present faults.
                    properties:
                      reason:
                        type: string
                      blame:
                        description: Only a fault of the bundle lets a successor skip it before a deadline.
                        enum:
                        - Bundle
                        - Configuration
                        - Permission
                        - Cluster
                        type: string
                      since:
                        format: date-time
                        type: string
                    required:
                    - reason
                    - blame
                    - since
                    type: object
                  needs:
                    items:
                      description: An object that a pod cannot start without, and that nobody has provided.
                      properties:
                        kind:
                          type: string
                        name:
                          type: string
                        namespace:
                          type: string
                        keys:
                          description: The keys that it must have. For a Namespace, the label.
                          items:
                            type: string
                          type: array
                        message:
                          type: string
                      required:
                      - kind
                      - name
                      - message
                      type: object
                    type: array
                    description: What to supply. The pivot then goes on by itself.
                  migration:
                    description: How far the objects of one CRD have been rewritten in its storage version.
                    properties:
                      crd:
                        type: string
                      generation:
                        default: 0
                        description: Of the CRD. If that changes, the rewriting starts over.
                        type: integer
                      rewritten:
                        default: 0
                        type: integer
                      continueFrom:
                        type: string
                    required:
                    - crd
                    type: object
                  announced:
                    type: string
                    description: The id of the last `pivot.blocked` event about it.
                required:
                - target
                - waitingFor
                - since
                - message
                type: object
                x-kubernetes-map-type: atomic
              stuckPivots:
                description: Emptied, like failedPivots, when a pivot to another bundle than the installed one completes.
                items:
                  description: A bundle that could not be started or did not come up. Its successors may displace it.
                  properties:
                    target:
                      description: A bundle that a decision chose. The applier copies it whole into its own status.
                      properties:
                        name:
                          type: string
                        version:
                          type: string
                        package:
                          type: string
                        catalog:
                          type: string
                        bundle:
                          description: The name of the Bundle resource that holds its content.
                          type: string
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
                                    rule: '(has(self.branch) ? 1 : 0) + (has(self.tag) ? 1 : 0) + (has(self.commit) ? 1 :
                                      0) == 1'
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
                                      description: A Secret with username and password. For Git over SSH, with ssh-privatekey
                                        and ssh-knownhosts.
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
                                      description: A Secret with username and password. For Git over SSH, with ssh-privatekey
                                        and ssh-knownhosts.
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
                                    description: Its data is a piece of a gzipped tar. Pieces of one path are joined in the
                                      order of this list and unpacked.
                                required:
                                - configMap
                                type: object
                              maxItems: 500
                              minItems: 1
                              type: array
                            snapshot:
                              description: A bundle that a catalog holds as olm.bundle.object properties, with no image. Only
                                decisions name this.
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
                        facts:
                          description: What the resolver knows of the bundle, kept here so that it outlives the catalog.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                      required:
                      - name
                      - version
                      - package
                      - bundle
                      - source
                      - facts
                      type: object
                    message:
                      type: string
                  required:
                  - target
                  - message
                  type: object
                maxItems: 20
                type: array
              failedPivots:
                items:
                  description: A pivot that passed its deadline, or crashed soon after it completed.
                  properties:
                    target:
                      description: A bundle that a decision chose. The applier copies it whole into its own status.
                      properties:
                        name:
                          type: string
                        version:
                          type: string
                        package:
                          type: string
                        catalog:
                          type: string
                        bundle:
                          description: The name of the Bundle resource that holds its content.
                          type: string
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
                                    rule: '(has(self.branch) ? 1 : 0) + (has(self.tag) ? 1 : 0) + (has(self.commit) ? 1 :
                                      0) == 1'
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
                                      description: A Secret with username and password. For Git over SSH, with ssh-privatekey
                                        and ssh-knownhosts.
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
                                      description: A Secret with username and password. For Git over SSH, with ssh-privatekey
                                        and ssh-knownhosts.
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
                                    description: Its data is a piece of a gzipped tar. Pieces of one path are joined in the
                                      order of this list and unpacked.
                                required:
                                - configMap
                                type: object
                              maxItems: 500
                              minItems: 1
                              type: array
                            snapshot:
                              description: A bundle that a catalog holds as olm.bundle.object properties, with no image. Only
                                decisions name this.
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
                        facts:
                          description: What the resolver knows of the bundle, kept here so that it outlives the catalog.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                      required:
                      - name
                      - version
                      - package
                      - bundle
                      - source
                      - facts
                      type: object
                    digest:
                      type: string
                    revision:
                      type: integer
                    generation:
                      description: The generation of the spec that it failed under.
                      type: integer
                    valuesDigest:
                      type: string
                    uid:
                      type: string
                    specDigest:
                      type: string
                      description: By these, it still counts after a restore, which begins the generations anew.
                    failedAt:
                      format: date-time
                      type: string
                    message:
                      type: string
                    event:
                      description: The event behind a status. Whoever acts on that status names it as the cause, and joins
                        its trace.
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
                  required:
                  - target
                  - digest
                  - revision
                  - generation
                  - failedAt
                  - message
                  - event
                  type: object
                maxItems: 20
                type: array
              revisions:
                description: The latest pivots, oldest first.
                items:
                  description: One pivot that was started. Its objects and configuration are in Secrets in the system namespace.
                  properties:
                    number:
                      type: integer
                    name:
                      type: string
                    version:
                      type: string
                    bundle:
                      type: string
                    digest:
                      type: string
                    inputs:
                      description: A digest of everything that its objects were rendered from.
                      type: string
                    watch:
                      items:
                        type: string
                      type: array
                      description: The namespaces that `watchNamespaceSelector` matched.
                    state:
                      enum:
                      - RollingOut
                      - Completed
                      - Failed
                      - Interrupted
                      type: string
                    decision:
                      type: string
                    startedAt:
                      format: date-time
                      type: string
                    restores:
                      type: integer
                      description: The revision that it went back to.
                    trouble:
                      type: string
                      description: Why its pivot got stuck or failed, unless it completed after all.
                    approval:
                      description: What let a pivot start.
                      properties:
                        approved:
                          type: string
                        by:
                          type: string
                          description: The user, as admission checked it.
                        manager:
                          type: string
                          description: The field manager that wrote the approval. That names a client program, not a person.
                        digest:
                          type: string
                          description: Set if the approval named this very content, and not only a version.
                        override:
                          type: string
                          description: The reason that was given for passing the ExtensionPolicies.
                      required:
                      - approved
                      type: object
                    deleteHooks:
                      additionalProperties:
                        items:
                          type: string
                        type: array
                      type: object
                      description: What uninstalling it would run, by event.
                  required:
                  - number
                  - name
                  - version
                  - bundle
                  - digest
                  - inputs
                  - state
                  - decision
                  - startedAt
                  type: object
                type: array
              reviewed:
                properties:
                  digest:
                    type: string
                  version:
                    type: string
                  approved:
                    type: string
                required:
                - digest
                - version
                type: object
                description: The last `approval.digest` whose pivot has started. It holds no later release.
                x-kubernetes-map-type: atomic
              scope:
                properties:
                  components:
                    enum:
                    - All
                    - APIs
                    - Controller
                    type: string
                  namespaces:
                    items:
                      type: string
                    type: array
                    description: The namespaces that the controller watches. If absent, all of them. If empty, it idles.
                  clusterPermissions:
                    items:
                      type: string
                    type: array
                    description: What a controller that watches only some namespaces is still granted everywhere.
                required:
                - components
                type: object
                description: Of the revision in flight, or else the installed one.
                x-kubernetes-map-type: atomic
              skipped:
                description: What is left out, and why. An optional object whose API the cluster lacks is applied when that
                  appears.
                items:
                  type: string
                type: array
              needs:
                description: What the pods of a rollout lack, and another workload of the bundle may yet create.
                items:
                  description: An object that a pod cannot start without, and that nobody has provided.
                  properties:
                    kind:
                      type: string
                    name:
                      type: string
                    namespace:
                      type: string
                    keys:
                      description: The keys that it must have. For a Namespace, the label.
                      items:
                        type: string
                      type: array
                    message:
                      type: string
                  required:
                  - kind
                  - name
                  - message
                  type: object
                type: array
              unpublished:
                description: Events that are kept until NATS can store them, oldest first.
                items:
                  description: An event that NATS has not stored yet.
                  properties:
                    id:
                      type: string
                    type:
                      type: string
                    time:
                      format: date-time
                      type: string
                    cause:
                      description: The event behind a status. Whoever acts on that status names it as the cause, and joins
                        its trace.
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
                    data:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                  required:
                  - id
                  - type
                  - time
                  - cause
                  - data
                  type: object
                type: array
              valuesDigest:
                type: string
                description: Of what `config.valuesFrom` holds. It is made with a secret key, so no guess can be checked against
                  it.
            type: object
            default:
              observedGeneration: -1
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - rule: size(self.metadata.name) <= 63
          message: the name is used as a label, so it can have at most 63 characters
