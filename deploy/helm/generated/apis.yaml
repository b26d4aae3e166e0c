# Written by `make generate`.
OLM:
  API_GROUP: olm.operatorframework.io
  API_VERSION: v1
  API_PREFIX_: Cluster
  api_prefix_: cluster
Own:
  API_GROUP: clubhaul.dev
  API_VERSION: v1alpha1
  API_PREFIX_: ""
  api_prefix_: ""
