apiVersion: v1
kind: Namespace
metadata:
  name: ${package}
---
apiVersion: ${api_version}
kind: ${prefix}Catalog
metadata:
  name: sample
spec:
  source:
    type: Image
    image:
      ref: registry.example/sample/catalog:latest
      pollIntervalMinutes: 1
---
apiVersion: ${api_version}
kind: ${prefix}Extension
metadata:
  name: ${package}
spec:
  namespace: ${package}
  source:
    sourceType: Catalog
    catalog:
      packageName: ${package}
      channels: [stable]
