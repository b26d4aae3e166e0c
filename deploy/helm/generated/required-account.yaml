# Written by `make generate`.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: clubhaul-require-service-account
  labels:
    app.kubernetes.io/part-of: clubhaul
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - apiGroups:
      - API_GROUP
      apiVersions:
      - '*'
      resources:
      - api_prefix_extensions
      operations:
      - CREATE
      - UPDATE
  matchConditions:
  - name: spec-changes
    expression: oldObject == null || object.spec != oldObject.spec
  validations:
  - expression: has(object.spec.serviceAccount)
    message: This cluster requires spec.serviceAccount. `clubhaul bundle rbac` prints an account to name there.
    reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: clubhaul-require-service-account
  labels:
    app.kubernetes.io/part-of: clubhaul
spec:
  policyName: clubhaul-require-service-account
  validationActions:
  - Deny
