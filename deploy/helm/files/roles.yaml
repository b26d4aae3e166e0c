# What each service may do in the whole cluster, in Clubhaul's namespace, and in its private namespace.
# Each also has its own Lease and its own NATS password.
# The value `api` says what API_GROUP and api_prefix_ stand for: see generated/apis.yaml.
catalog-watcher:
  cluster:
  - {apiGroups: [API_GROUP], resources: [api_prefix_catalogs, api_prefix_extensions], verbs: [get, list, watch]}
  - {apiGroups: [API_GROUP], resources: [api_prefix_catalogs/status], verbs: [patch]}
  - {apiGroups: [clubhaul.dev], resources: [sourcepolicies], verbs: [list, watch]}
  # What OpenShift says about registries.
  - &mirror-sets {apiGroups: [config.openshift.io], resources: [imagedigestmirrorsets, imagetagmirrorsets], verbs: [list]}
  - &source-policies {apiGroups: [operator.openshift.io], resources: [imagecontentsourcepolicies], verbs: [list]}
  - &image-config {apiGroups: [config.openshift.io], resources: [images], resourceNames: [cluster], verbs: [get]}
  namespace:
  - {apiGroups: [""], resources: [configmaps, secrets], verbs: [get]}
  # In these namespaces, on OpenShift only.
  openshift: &openshift
    openshift-config:
    - {apiGroups: [""], resources: [secrets], resourceNames: [pull-secret], verbs: [get]}
    - {apiGroups: [""], resources: [configmaps], verbs: [get]}
    openshift-config-managed:
    - {apiGroups: [""], resources: [configmaps], resourceNames: [trusted-ca-bundle], verbs: [get]}

resolver:
  cluster:
  - {apiGroups: [API_GROUP], resources: [api_prefix_catalogs], verbs: [get, list, watch]}
  # It creates extensions for dependencies.
  - {apiGroups: [API_GROUP], resources: [api_prefix_extensions], verbs: [get, list, watch, create]}
  - {apiGroups: [API_GROUP], resources: [api_prefix_extensions/status], verbs: [patch]}
  - {apiGroups: [clubhaul.dev], resources: [bundles], verbs: [get, list, watch]}
  - {apiGroups: [clubhaul.dev], resources: [extensionpolicies], verbs: [list, watch]}
  - {apiGroups: [""], resources: [events], verbs: [create]}
  # Facts about the cluster: its platforms, its APIs, and what either OLM has installed.
  - {apiGroups: [""], resources: [nodes], verbs: [list, watch]}
  - {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [list, watch]}
  - {apiGroups: [operators.coreos.com], resources: [clusterserviceversions], verbs: [get, list, watch]}
  - {apiGroups: [olm.operatorframework.io], resources: [clusterextensions], verbs: [list, watch]}
  # Used only while an extension has a watchNamespaceSelector.
  - {apiGroups: [""], resources: [namespaces], verbs: [list, watch]}
  namespace:
  # It reports an extension as ready only while an applier runs.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [clubhaul-catalog-watcher, clubhaul-unpacker, clubhaul-applier]
    verbs: [get]
  # It watches for a request to trim the history.
  - {apiGroups: [""], resources: [configmaps], verbs: [create, list, watch]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [clubhaul-audit-anchor], verbs: [get, update]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [clubhaul-first-seen], verbs: [get, patch]}
  private:
  - {apiGroups: [""], resources: [secrets], verbs: [create]}
  - {apiGroups: [""], resources: [secrets], resourceNames: [clubhaul-audit-key], verbs: [get]}

unpacker:
  cluster:
  - {apiGroups: [clubhaul.dev], resources: [bundles], verbs: [get, list, watch, create, patch, delete]}
  - {apiGroups: [clubhaul.dev], resources: [bundles/status], verbs: [patch]}
  - {apiGroups: [API_GROUP], resources: [api_prefix_extensions], verbs: [get, list, watch]}
  - {apiGroups: [clubhaul.dev], resources: [sourcepolicies], verbs: [list, watch]}
  # A bundle inside a catalog is judged as that catalog is.
  - {apiGroups: [API_GROUP], resources: [api_prefix_catalogs], verbs: [list]}
  # It asks the API server who uploads and downloads, and whether they may.
  - {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
  - {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
  - *mirror-sets
  - *source-policies
  - *image-config
  namespace:
  - {apiGroups: [""], resources: [configmaps, secrets], verbs: [get]}
  openshift: *openshift

# Unless requireServiceAccount is set, it is bound to cluster-admin as well.
applier:
  cluster:
  - {apiGroups: [API_GROUP], resources: [api_prefix_extensions], verbs: [get, list, watch, create, patch]}
  - {apiGroups: [API_GROUP], resources: [api_prefix_extensions/status], verbs: [patch]}
  - {apiGroups: [clubhaul.dev], resources: [bundles], verbs: [get, list, watch]}
  - {apiGroups: [clubhaul.dev], resources: [extensionpolicies], verbs: [get, list, watch]}
  - {apiGroups: [clubhaul.dev], resources: [extensionpolicies/status], verbs: [patch]}
  - {apiGroups: [""], resources: [namespaces], verbs: [get, list]}
  - {apiGroups: [""], resources: [serviceaccounts], verbs: [get, impersonate]}
  - {apiGroups: [""], resources: [events], verbs: [create]}
  # An extension that is deleted with its CRD is not uninstalled.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [api_prefix_extensions.API_GROUP]
    verbs: [get]
  # The OperatorCondition API, where the cluster lacks it, and OpenShift's proxy for operators.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [operatorconditions.operators.coreos.com]
    verbs: [get, create, patch]
  - {apiGroups: [config.openshift.io], resources: [proxies], verbs: [get]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [trusted-ca-bundle], verbs: [get]}
  # Adoption from OLM v0.
  - {apiGroups: [API_GROUP], resources: [api_prefix_catalogs], verbs: [get, list, create]}
  - apiGroups: [operators.coreos.com]
    resources: [subscriptions, clusterserviceversions]
    verbs: [get, list, patch, delete]
  - {apiGroups: [operators.coreos.com], resources: [operatorgroups, catalogsources], verbs: [get, list]}
  # Adoption from OLM v1.
  - {apiGroups: [olm.operatorframework.io], resources: [clusterextensions], verbs: [get, patch, delete]}
  # A Helm release is not taken from Flux.
  - {apiGroups: [helm.toolkit.fluxcd.io], resources: [helmreleases], verbs: [list]}
  namespace:
  - {apiGroups: [""], resources: [secrets], verbs: [get, list, create, patch, delete]}

# Only with forwarder.configSecret. It reads the anchor for its archives, and asks for trims.
forwarder:
  cluster: []
  namespace:
  - {apiGroups: [""], resources: [configmaps], resourceNames: [clubhaul-audit-anchor], verbs: [get]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [clubhaul-audit-trim], verbs: [create, patch, delete]}
