apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: clubhaul-approver
  labels:
    app.kubernetes.io/part-of: clubhaul
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - apiGroups:
      - olm.operatorframework.io
      apiVersions:
      - '*'
      resources:
      - clusterextensions
      operations:
      - CREATE
      - UPDATE
  matchConditions:
  - name: spec-changes
    expression: oldObject == null || object.spec != oldObject.spec
  validations:
  - expression: 'object.spec.?approval.?by.orValue('''') in ['''', request.userInfo.username] || (oldObject == null ? authorizer.group('''').resource(''users'').name(object.spec.approval.by).check(''impersonate'').allowed()
      : object.spec.?approval.?approved.orValue('''') == oldObject.spec.?approval.?approved.orValue('''') && object.spec.?approval.?digest.orValue('''')
      == oldObject.spec.?approval.?digest.orValue('''') && object.spec.?approval.?by.orValue('''') == oldObject.spec.?approval.?by.orValue('''')
      && object.spec.?approval.?override.?version.orValue('''') == oldObject.spec.?approval.?override.?version.orValue('''')
      && object.spec.?approval.?override.?reason.orValue('''') == oldObject.spec.?approval.?override.?reason.orValue(''''))'
    messageExpression: '''spec.approval.by names '' + object.spec.approval.by + '', and '' + request.userInfo.username + ''
      is changing the approval. Set it to your own name, or to an empty string, as Git does.'''
    reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: clubhaul-approver
  labels:
    app.kubernetes.io/part-of: clubhaul
spec:
  policyName: clubhaul-approver
  validationActions:
  - Deny
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: clubhaul-binding-policies
  labels:
    app.kubernetes.io/part-of: clubhaul
spec:
  failurePolicy: Ignore
  paramKind:
    apiVersion: clubhaul.dev/v1alpha1
    kind: ExtensionPolicy
  matchConstraints:
    resourceRules:
    - apiGroups:
      - olm.operatorframework.io
      apiVersions:
      - '*'
      resources:
      - clusterextensions
      operations:
      - CREATE
      - UPDATE
  matchConditions:
  - name: binding
    expression: has(params.spec.binding) && params.spec.binding
  validations:
  - expression: '!(has(object.spec.approval) && has(object.spec.approval.override) && (object.spec.?approval.?override.?version.orValue('''')
      != (oldObject == null ? '''' : oldObject.spec.?approval.?override.?version.orValue('''')) || object.spec.?approval.?override.?reason.orValue('''')
      != (oldObject == null ? '''' : oldObject.spec.?approval.?override.?reason.orValue(''''))) && ((params.spec.?selector.?matchLabels.orValue({}).all(k,
      k in object.metadata.?labels.orValue({}) && object.metadata.?labels.orValue({})[k] == params.spec.?selector.?matchLabels.orValue({})[k])
      && params.spec.?selector.?matchExpressions.orValue([]).all(e, (e.key in object.metadata.?labels.orValue({}) && (e.operator
      in [''Exists'', ''DoesNotExist''] || object.metadata.?labels.orValue({})[e.key] in e.?values.orValue([]))) == (e.operator
      in [''In'', ''Exists'']))) || (object.metadata.?annotations.orValue({})[?''clubhaul.dev/required-by''].orValue('''').matches(''[^,
      ]'')))) || authorizer.group(''clubhaul.dev'').resource(''extensionpolicies'').name(params.metadata.name).check(''update'').allowed()'
    messageExpression: '''The ExtensionPolicy '' + params.metadata.name + '' is binding, and '' + request.userInfo.username
      + '' may not override it. Ask someone who may update that policy.'''
    reason: Forbidden
  - expression: '!(oldObject != null && !((params.spec.?selector.?matchLabels.orValue({}).all(k, k in object.metadata.?labels.orValue({})
      && object.metadata.?labels.orValue({})[k] == params.spec.?selector.?matchLabels.orValue({})[k]) && params.spec.?selector.?matchExpressions.orValue([]).all(e,
      (e.key in object.metadata.?labels.orValue({}) && (e.operator in [''Exists'', ''DoesNotExist''] || object.metadata.?labels.orValue({})[e.key]
      in e.?values.orValue([]))) == (e.operator in [''In'', ''Exists''])))) && ((params.spec.?selector.?matchLabels.orValue({}).all(k,
      k in oldObject.metadata.?labels.orValue({}) && oldObject.metadata.?labels.orValue({})[k] == params.spec.?selector.?matchLabels.orValue({})[k])
      && params.spec.?selector.?matchExpressions.orValue([]).all(e, (e.key in oldObject.metadata.?labels.orValue({}) && (e.operator
      in [''Exists'', ''DoesNotExist''] || oldObject.metadata.?labels.orValue({})[e.key] in e.?values.orValue([]))) == (e.operator
      in [''In'', ''Exists'']))) || ((oldObject.metadata.?annotations.orValue({})[?''clubhaul.dev/required-by''].orValue('''').matches(''[^,
      ]'')) && !(object.metadata.?annotations.orValue({})[?''clubhaul.dev/required-by''].orValue('''').matches(''[^, ]'')))))
      || authorizer.group(''clubhaul.dev'').resource(''extensionpolicies'').name(params.metadata.name).check(''update'').allowed()'
    messageExpression: '''The ExtensionPolicy '' + params.metadata.name + '' is binding, and '' + request.userInfo.username
      + '' may not take an extension out of it. Ask someone who may update that policy.'''
    reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: clubhaul-binding-policies
  labels:
    app.kubernetes.io/part-of: clubhaul
spec:
  policyName: clubhaul-binding-policies
  validationActions:
  - Deny
  paramRef:
    selector: {}
    parameterNotFoundAction: Allow
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: clubhaul-configmaps-in-use
  labels:
    app.kubernetes.io/part-of: clubhaul
spec:
  failurePolicy: Ignore
  paramKind:
    apiVersion: clubhaul.dev/v1alpha1
    kind: Bundle
  matchConstraints:
    namespaceSelector:
      matchLabels:
        kubernetes.io/metadata.name: clubhaul-system
    resourceRules:
    - apiGroups:
      - ""
      apiVersions:
      - v1
      operations:
      - DELETE
      resources:
      - configmaps
  validations:
  - expression: '!has(params.spec.source.configMaps) || params.spec.source.configMaps.all(m, m.configMap.name != oldObject.metadata.name)'
    messageExpression: '''The Bundle '' + params.metadata.name + '' uses this ConfigMap. Delete that Bundle first, which loses
      its content.'''
    reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: clubhaul-configmaps-in-use
  labels:
    app.kubernetes.io/part-of: clubhaul
spec:
  policyName: clubhaul-configmaps-in-use
  validationActions:
  - Deny
  paramRef:
    selector:
      matchExpressions:
      - key: clubhaul.dev/internal
        operator: DoesNotExist
    parameterNotFoundAction: Allow
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: clubhaul-download
  namespace: clubhaul-system
automountServiceAccountToken: false
---
kind: ClusterRole
apiVersion: rbac.authorization.k8s.io/v1
metadata:
  name: clubhaul-download
rules:
- apiGroups:
  - clubhaul.dev
  resources:
  - bundles/content
  verbs:
  - get
---
kind: ClusterRoleBinding
apiVersion: rbac.authorization.k8s.io/v1
metadata:
  name: clubhaul-download
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: clubhaul-download
subjects:
- kind: ServiceAccount
  name: clubhaul-download
  namespace: clubhaul-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: clubhaul-download
  namespace: clubhaul-system
rules:
- apiGroups:
  - ""
  resources:
  - serviceaccounts/token
  resourceNames:
  - clubhaul-download
  verbs:
  - create
- apiGroups:
  - ""
  resources:
  - services/proxy
  resourceNames:
  - clubhaul-unpacker:8081
  verbs:
  - get
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: clubhaul-upload
  namespace: clubhaul-system
automountServiceAccountToken: false
---
kind: ClusterRole
apiVersion: rbac.authorization.k8s.io/v1
metadata:
  name: clubhaul-upload
rules:
- apiGroups:
  - clubhaul.dev
  resources:
  - bundles/content
  verbs:
  - update
---
kind: ClusterRoleBinding
apiVersion: rbac.authorization.k8s.io/v1
metadata:
  name: clubhaul-upload
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: clubhaul-upload
subjects:
- kind: ServiceAccount
  name: clubhaul-upload
  namespace: clubhaul-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: clubhaul-upload
  namespace: clubhaul-system
rules:
- apiGroups:
  - ""
  resources:
  - serviceaccounts/token
  resourceNames:
  - clubhaul-upload
  verbs:
  - create
- apiGroups:
  - ""
  resources:
  - services/proxy
  resourceNames:
  - clubhaul-unpacker:8081
  verbs:
  - update
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: clubhaul-impersonation
  labels:
    app.kubernetes.io/part-of: clubhaul
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - apiGroups:
      - olm.operatorframework.io
      apiVersions:
      - '*'
      resources:
      - clusterextensions
      operations:
      - CREATE
      - UPDATE
  matchConditions:
  - name: spec-changes
    expression: oldObject == null || object.spec != oldObject.spec
  validations:
  - expression: '!has(object.spec.serviceAccount) || (request.operation == ''CREATE'' && request.userInfo.username in [''system:serviceaccount:clubhaul-system:clubhaul-resolver'',
      ''system:serviceaccount:clubhaul-system:clubhaul-applier'', ''system:serviceaccount:clubhaul-system:clubhaul-all''])
      || authorizer.group('''').resource(''serviceaccounts'').namespace(object.spec.namespace).name(object.spec.serviceAccount.name).check(''impersonate'').allowed()'
    messageExpression: request.userInfo.username + ' may not impersonate the service account ' + object.spec.namespace + '/'
      + object.spec.serviceAccount.name + ', which this extension acts as. Ask for the verb impersonate on it.'
    reason: Forbidden
  - expression: has(object.spec.serviceAccount) || (request.operation == 'CREATE' && request.userInfo.username in ['system:serviceaccount:clubhaul-system:clubhaul-resolver',
      'system:serviceaccount:clubhaul-system:clubhaul-applier', 'system:serviceaccount:clubhaul-system:clubhaul-all']) ||
      authorizer.group(request.resource.group).resource(request.resource.resource).name(object.metadata.name).check('escalate').allowed()
    messageExpression: request.userInfo.username + ' may not write an extension without spec.serviceAccount, which is applied
      with the rights of a cluster admin. Name an account that you may impersonate, or ask for the verb escalate on clusterextensions/'
      + object.metadata.name + '.'
    reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: clubhaul-impersonation
  labels:
    app.kubernetes.io/part-of: clubhaul
spec:
  policyName: clubhaul-impersonation
  validationActions:
  - Deny
