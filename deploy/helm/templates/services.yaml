apiVersion: v1
kind: Service
metadata:
  {{- include "clubhaul.metadata" (list . "catalog-watcher" "catalogs") | nindent 2 }}
spec:
  selector:
    {{- include "clubhaul.selector" (ternary "all" "catalog-watcher" .Values.allInOne) | nindent 4 }}
  ports:
  - {name: catalogs, port: {{ empty .Values.catalogServer.tlsSecret | ternary 80 443 }}, targetPort: catalogs}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "clubhaul.metadata" (list . "unpacker") | nindent 2 }}
spec:
  selector:
    {{- include "clubhaul.selector" (ternary "all" "unpacker" .Values.allInOne) | nindent 4 }}
  ports:
  - {name: content, port: 8081, targetPort: content}
