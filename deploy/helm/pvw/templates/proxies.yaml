{{- $values := .Values.proxies }}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "pvw.metadata" (list . "proxy") | nindent 2 }}
spec:
  {{- if not $values.autoscale }}
  replicas: {{ $values.min }}
  {{- end }}
  {{- include "pvw.strategy" . | nindent 2 }}
  {{- $secrets := concat (list "cluster" "key") (ternary list (list "clients") .Values.tls.endsAtLoadBalancer) }}
  {{- dict "root" . "component" "proxy" "args" (list "proxy" "--clients=0.0.0.0:7400") "secrets" $secrets "resources" $values.resources "ports" (dict "clients" 7400) | include "pvw.fleet" | nindent 2 }}
---
apiVersion: v1
kind: Service
metadata: {{- include "pvw.metadata" (list . "proxy") | nindent 2 }}
  annotations: {{ toJson $values.service.annotations }}
spec:
  type: {{ $values.service.type }}
  {{- if ne $values.service.type "ClusterIP" }}
  # Otherwise every client seems to come from a node, and they share one limit.
  externalTrafficPolicy: Local
  {{- end }}
  selector: {{- include "pvw.selector" (list . "proxy") | nindent 4 }}
  ports: [{ name: clients, port: {{ $values.service.port }}, targetPort: clients }]
{{- if $values.autoscale }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {{- include "pvw.metadata" (list . "proxy") | nindent 2 }}
spec:
  scaleTargetRef: { apiVersion: apps/v1, kind: Deployment, name: {{ include "pvw.name" . }}-proxy }
  minReplicas: {{ $values.min }}
  maxReplicas: {{ $values.max }}
  metrics:
    - type: Resource
      resource: { name: cpu, target: { type: Utilization, averageUtilization: {{ $values.targetCpuPercent }} } }
  behavior:
    # All of a proxy's clients resume on the others, so they go one at a time.
    scaleDown: { policies: [{ type: Pods, value: 1, periodSeconds: 60 }] }
{{- end }}
