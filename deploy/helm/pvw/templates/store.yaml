{{- with .Values.store.volume }}
{{- if and .enabled (not .claim) }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {{- include "pvw.metadata" (list $ "store") | nindent 2 }}
  annotations: { helm.sh/resource-policy: keep }
spec:
  accessModes: [{{ .accessMode }}]
  {{- with .storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources: { requests: { storage: {{ quote .size }} } }
{{- end }}
{{- end }}
