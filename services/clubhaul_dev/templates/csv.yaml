apiVersion: operators.coreos.com/v1alpha1
kind: ClusterServiceVersion
metadata:
  name: ${package}.v${version}
  annotations:
    description: Keeps Lanterns lit.
    operatorframework.io/suggested-namespace: ${package}-system
    alm-examples: |
      [{"apiVersion": "${package}.example.com/v1", "kind": "Lantern", "metadata": {"name": "porch"}, "spec": {"colour": "green"}}]
spec:
  displayName: Lantern
  description: A sample operator that keeps Lanterns lit.
  version: ${version}
  installModes:
  - {type: OwnNamespace, supported: true}
  - {type: SingleNamespace, supported: true}
  - {type: MultiNamespace, supported: true}
  - {type: AllNamespaces, supported: true}
  customresourcedefinitions:
    owned:
    - {name: lanterns.${package}.example.com, kind: Lantern, version: v1}
  relatedImages:
  - {name: controller, image: "${image}"}
  install:
    strategy: deployment
    spec:
      permissions:
      - serviceAccountName: ${package}
        rules:
        - apiGroups: [${package}.example.com]
          resources: [lanterns, lanterns/status]
          verbs: [get, list, watch, patch]
      deployments:
      - name: ${package}
        spec:
          replicas: 1
          selector:
            matchLabels: {app: ${package}}
          template:
            metadata:
              labels: {app: ${package}}
            spec:
              serviceAccountName: ${package}
              containers:
              - name: controller
                image: "${image}"
                securityContext:
                  allowPrivilegeEscalation: false
