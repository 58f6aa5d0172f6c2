{{- range concat (list "coordinator" "sim" "proxy") (ternary (list "shadow") list (gt (int .Values.shadows.replicas) 0)) }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "pvw.metadata" (list $ .) | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "pvw.selector" (list $ .) | nindent 6 }}
{{- end }}
