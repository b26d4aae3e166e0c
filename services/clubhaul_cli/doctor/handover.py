"""What the chart and the doctor both say where OLM v1 is installed."""

HANDOVER = """OLM v1 uses the same CRD names, so the two cannot share a cluster. To hand over:
1. Save: kubectl get clustercatalogs,clusterextensions -o yaml > olm.yaml. In that file, keep only each object's
   apiVersion, kind, name, labels and spec, and set spec.source.catalog.version to the installed version.
2. Delete OLM v1's Deployments (operator-controller and catalogd) and catalogd's MutatingWebhookConfiguration.
3. Delete each ClusterExtension and ClusterCatalog with --cascade=orphan --wait=false, then remove the finalizers
   that OLM v1 put on them. Then delete those two CRDs.
4. Install this chart and apply olm.yaml. Each extension takes over the objects that carry its owner labels."""
