apiVersion: apps/v1
kind: Deployment
metadata: {{- include "pvw.metadata" (list . "sim") | nindent 2 }}
spec:
  {{- /* A size that the chart gave would be put back by each upgrade. */}}
  {{- if not .Values.sims.autoscale }}
  replicas: {{ .Values.sims.min }}
  {{- end }}
  {{- include "pvw.strategy" . | nindent 2 }}
  {{- $args := list "sim" (print "--store=" (include "pvw.store" .)) }}
  {{- dict "root" . "component" "sim" "args" $args "secrets" (list "cluster") "hasStore" true "resources" .Values.sims.resources "ports" (dict "peers" 7403) | include "pvw.fleet" | nindent 2 }}
