apiVersion: v1
kind: Namespace
metadata:
  name: ${package}
---
apiVersion: olm.operatorframework.io/v1
kind: ClusterCatalog
metadata:
  name: sample
spec:
  source:
    type: Image
    image:
      ref: registry.example/sample/catalog:latest
      pollIntervalMinutes: 1
---
apiVersion: olm.operatorframework.io/v1
kind: ClusterExtension
metadata:
  name: ${package}
spec:
  namespace: ${package}
  source:
    sourceType: Catalog
    catalog:
      packageName: ${package}
      channels: [stable]
