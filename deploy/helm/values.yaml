image:
  # Required. No image is published: `make push-image IMAGE=REPOSITORY` builds and pushes one.
  repository: ""
  # By default, the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  # Names of Secrets for pulling this image and NATS's.
  pullSecrets: []

# What catalogs and extensions are called. OLM: ClusterCatalog and ClusterExtension, as in OLM v1.
# Own: Catalog and Extension in clubhaul.dev, for a cluster where OLM v1 runs, such as OpenShift.
api: OLM

# Run the four services in one Deployment, with one account that has the rights of all four.
allInOne: false
# Replicas of each Deployment. One is active and the others stand by.
replicas: 1

# Catalogs to create, each {name, labels, spec} with the spec of a ClusterCatalog.
catalogs: []
# Operators to install, each {name, labels, namespaceLabels, spec} with the spec of a ClusterExtension.
# Their namespaces are created. Dropping an entry or removing the chart uninstalls nothing.
extensions: []

# Refuse extensions that name no service account, and take the applier's own wide role away.
requireServiceAccount: false

adoption:
  # Take over every Subscription of OLM v0, and not only those that are marked for it.
  all: false
  # Where OLM v0's cluster-wide CatalogSources are.
  catalogNamespaces: [olm, openshift-marketplace]

# How catalogs and bundles are fetched.
sources:
  # A pull secret in this namespace, for every catalog and bundle image.
  pullSecret: ""
  # A ConfigMap in this namespace whose key ca.crt holds authorities to trust besides the system's.
  caConfigMap: ""
  # From a registry or a repository prefix to the place that is asked instead.
  mirrors: {}
  # Registries that have no TLS, as host:port.
  plainHttpRegistries: []
  # Networks that no source may be in, as CIDRs.
  blockedNetworks: []
  proxy:
    # The proxy for HTTP and HTTPS.
    url: ""
    # Hosts to reach directly, besides loopback, the API server and the cluster's Services.
    bypass: []

# What operators from registry+v1 bundles are given, at their next pivot. On OpenShift, the cluster's Proxy is the default.
operators:
  # A ConfigMap in this namespace whose key ca.crt holds authorities to trust besides their images'.
  caConfigMap: ""
  proxy:
    # Their HTTP_PROXY and HTTPS_PROXY.
    url: ""
    # Hosts to reach directly, besides loopback, the API server and the cluster's Services.
    bypass: []

catalogServer:
  # A TLS Secret for clubhaul-catalogs.NAMESPACE.svc. Without one, catalogs are served as plain HTTP.
  tlsSecret: ""

# An optional fifth service, which sends events to webhooks and chat, and archives the history (docs/guides/events.md).
forwarder:
  # A Secret in this namespace with the key config.yaml. Naming one starts the forwarder.
  configSecret: ""
  # A volume claim to mount at /archives. With several replicas, it must be ReadWriteMany.
  volumeClaim: ""

nats:
  # A NATS of your own, with JetStream. The chart then runs none, and the ConfigMap clubhaul-nats lists its users.
  url: ""
  # 1 or 3: the chart's NATS nodes, and the copies of each stream. To change it later, see docs/guides/operating.md.
  replicas: 1
  image: docker.io/library/nats:2.15.1-alpine
  # Sync each write to disk before it is acknowledged. NATS 2.9 refuses this setting.
  syncAlways: true
  # A Job generates the Secrets clubhaul-nats-USER. Turn it off to bring your own, in this namespace.
  createSecrets: true
  # A Secret with ca.crt, and for the chart's NATS also tls.crt and tls.key. Without one, a Job issues that NATS a certificate.
  tlsSecret: ""
  persistence:
    # Without a volume claim, history is lost whenever the pod is replaced.
    enabled: true
    size: 8Gi
    # By default, the cluster's default class.
    storageClass: ""
  # The most that JetStream stores. Keep it under the size of the volume.
  maxStore: 7GB

# Use the nodes' network, so that an extension can bring the pod network.
# The chart's NATS then listens on loopback, and the services run on its node.
hostNetwork: false
# Container ports. They only matter with hostNetwork.
ports:
  catalogs: 8470
  content: 8471
  # Probes and metrics take this port and the next four.
  health: 8472
# This and the next two are as in a pod's spec, for every pod of the chart.
tolerations: []
nodeSelector: {}
priorityClassName: ""
# For the services' pods.
podAnnotations: {}
# Where OpenShift's API is served, the id 10001 is left out. Set the three ids to null on other platforms that assign them.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  seccompProfile: {type: RuntimeDefault}

# Variables for the services, such as any in docs/reference/settings.md.
env: {}

# The four services' memory is as measured at rest (docs/reference/measurements.md). The other requests are estimates.
resources:
  all: {requests: {cpu: 20m, memory: 150Mi}}
  catalog-watcher: {requests: {cpu: 10m, memory: 110Mi}}
  resolver: {requests: {cpu: 10m, memory: 130Mi}}
  unpacker: {requests: {cpu: 10m, memory: 100Mi}}
  applier: {requests: {cpu: 10m, memory: 130Mi}}
  forwarder: {requests: {cpu: 10m, memory: 110Mi}}
  nats: {requests: {cpu: 10m, memory: 64Mi}}

networkPolicy:
  enabled: true
  # NetworkPolicy peers that may reach NATS besides the services, such as your own consumers.
  natsClients: []

monitoring:
  # The base URL of an OTLP/HTTP collector, for traces and metrics.
  otlpEndpoint: ""
  # Create a PodMonitor and a PrometheusRule. The Prometheus operator's CRDs must exist.
  prometheusOperator: false
  # Labels by which your Prometheus selects those two.
  labels: {}
