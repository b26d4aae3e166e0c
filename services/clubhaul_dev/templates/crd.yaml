apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: lanterns.${package}.example.com
spec:
  group: ${package}.example.com
  scope: Namespaced
  names: {kind: Lantern, listKind: LanternList, plural: lanterns, singular: lantern}
  versions:
  - name: v1
    served: true
    storage: true
    subresources:
      status: {}
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              colour: {type: string}
          status:
            type: object
            properties:
              lit: {type: boolean}
