{{- with .Values.monitoring }}
{{- if .operator }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata: { name: {{ include "pvw.name" $ }}, labels: {{ toJson .labels }} }
spec:
  selector:
    matchLabels: {{- include "pvw.release" $ | nindent 6 }}
  podMetricsEndpoints: [{ port: probes }]
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: { name: {{ include "pvw.name" $ }}, labels: {{ toJson .labels }} }
spec: {{- $.Files.Get "files/alerts.yaml" | nindent 2 }}
{{- end }}
{{- if .dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- include "pvw.metadata" (list $ "dashboard") | nindent 2 }}
    grafana_dashboard: '1'
data:
  pvw.json: | {{- $.Files.Get "files/dashboard.json" | nindent 4 }}
{{- end }}
{{- end }}
