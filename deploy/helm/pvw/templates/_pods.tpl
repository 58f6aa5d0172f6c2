{{/*
A pod of one container. It takes a dict of:
  root, component, args
  secrets: which of cluster, clients, key, velocity and federation it reads
  hasStore, resources, and any further volumes and mounts
  ports: given for a member of the cluster alone
*/}}
{{- define "pvw.pod" -}}
{{- $root := .root }}
{{- $values := .root.Values }}
{{- $name := include "pvw.name" $root }}
{{- $hasVolume := and .hasStore $values.store.volume.enabled }}
serviceAccountName: {{ $name }}-{{ ternary "coordinator" "member" (eq .component "coordinator") }}
automountServiceAccountToken: {{ and (eq .component "coordinator") $values.sims.autoscale }}
{{- /* Their variables could start with PVW_, and be taken for settings. */}}
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: { type: RuntimeDefault }
imagePullSecrets: {{ toJson $values.image.pullSecrets }}
nodeSelector: {{ toJson $values.nodeSelector }}
tolerations: {{ toJson $values.tolerations }}
{{- if .ports }}
terminationGracePeriodSeconds: 20
topologySpreadConstraints:
  {{- range list "topology.kubernetes.io/zone" "kubernetes.io/hostname" }}
  - topologyKey: {{ . }}
    maxSkew: 1
    whenUnsatisfiable: ScheduleAnyway
    labelSelector:
      matchLabels: {{- include "pvw.selector" (list $root $.component) | nindent 8 }}
  {{- end }}
{{- else }}
restartPolicy: Never
{{- end }}
containers:
  - name: {{ .component }}
    image: {{ printf "%s:%s" $values.image.repository ($values.image.tag | default $root.Chart.AppVersion) | quote }}
    imagePullPolicy: {{ $values.image.pullPolicy }}
    args:
      {{- toYaml .args | nindent 6 }}
      {{- if .ports }}
      - --config=/config/pvw.toml
      - --name=$(POD_NAME)
      - --node=$(NODE_NAME)
      - --zone=$(ZONE)
      - --listen=0.0.0.0:7403
      - --advertise=$(POD_IP):7403
      - --probes=0.0.0.0:7409
      {{- with $values.discovery.etcd }}
      - --coordinator=etcd://{{ . }}
      {{- else }}
      - --coordinator=dns:{{ $name }}-peers.{{ $root.Release.Namespace }}.svc:7403
      {{- end }}
      {{- end }}
    env:
      {{- /* So that a command which is run in the pod gets in with no flags. */}}
      - { name: PVW_TLS_CLUSTER, value: /secrets/cluster }
      - { name: PVW_TLS_CLUSTER_NAME, value: {{ quote $values.tls.clusterName }} }
      {{- if has "key" .secrets }}
      - { name: PVW_AUTH_KEY, value: /secrets/key/key }
      {{- range $key, $value := pick ($values.settings.auth | default dict) "audience" "issuer" }}
      - { name: PVW_AUTH_{{ upper $key }}, value: {{ quote $value }} }
      {{- end }}
      {{- end }}
      - { name: POD_NAME, valueFrom: { fieldRef: { fieldPath: metadata.name } } }
      - { name: POD_IP, valueFrom: { fieldRef: { fieldPath: status.podIP } } }
      - { name: NODE_NAME, valueFrom: { fieldRef: { fieldPath: spec.nodeName } } }
      - { name: ZONE, valueFrom: { fieldRef: { fieldPath: "metadata.labels['topology.kubernetes.io/zone']" } } }
      {{- with $values.store.s3.region }}
      - { name: AWS_REGION, value: {{ quote . }} }
      {{- end }}
      {{- with $values.store.s3.endpoint }}
      - { name: AWS_ENDPOINT, value: {{ quote . }} }
      - { name: AWS_ALLOW_HTTP, value: {{ hasPrefix "http://" . | quote }} }
      {{- end }}
      {{- range $values.env }}
      - {{ toJson . }}
      {{- end }}
    {{- if and .hasStore $values.store.s3.secret }}
    envFrom:
      - secretRef: { name: {{ quote $values.store.s3.secret }} }
    {{- end }}
    {{- with .ports }}
    ports:
      {{- range $port, $number := merge (dict "peers" 7403 "probes" 7409) . }}
      - { name: {{ $port }}, containerPort: {{ $number }} }
      {{- end }}
    livenessProbe: { httpGet: { path: /healthz, port: probes }, periodSeconds: 5, timeoutSeconds: 3, failureThreshold: 4 }
    readinessProbe: { httpGet: { path: /readyz, port: probes }, periodSeconds: 2, timeoutSeconds: 3, failureThreshold: 5 }
    {{- end }}
    resources: {{ toJson (.resources | default $values.coordinators.resources) }}
    securityContext: { allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: { drop: [ALL] } }
    volumeMounts:
      {{- if .ports }}
      - { name: config, mountPath: /config, readOnly: true }
      {{- end }}
      {{- range .secrets }}
      - { name: {{ . }}, mountPath: /secrets/{{ . }}, readOnly: true }
      {{- end }}
      {{- if $hasVolume }}
      - { name: store, mountPath: /store }
      {{- end }}
      {{- range .mounts }}
      - {{ toJson . }}
      {{- end }}
volumes:
  {{- if .ports }}
  {{- /* Each pod carries its own settings, so an upgrade with bad ones cannot stop the old pods from restarting. */}}
  - { name: config, downwardAPI: { items: [{ path: pvw.toml, fieldRef: { fieldPath: "metadata.annotations['pvw/settings']" } }] } }
  {{- end }}
  {{- range .secrets }}
  - { name: {{ . }}, secret: { secretName: {{ include "pvw.secret" (list $root .) | quote }}, defaultMode: 288 } }
  {{- end }}
  {{- if $hasVolume }}
  - { name: store, persistentVolumeClaim: { claimName: {{ $values.store.volume.claim | default (printf "%s-store" $name) | quote }} } }
  {{- end }}
  {{- range .volumes }}
  - {{ toJson . }}
  {{- end }}
{{- end }}

{{/* The selector and the pods of a fleet. It takes what a pod does. */}}
{{- define "pvw.fleet" -}}
minReadySeconds: 3
selector:
  matchLabels: {{- include "pvw.selector" (list .root .component) | nindent 4 }}
template:
  metadata:
    labels: {{- include "pvw.selector" (list .root .component) | nindent 6 }}
    annotations:
      {{- $own := dict "pvw/settings" (include "pvw.settings" .root) "prometheus.io/scrape" "true" "prometheus.io/port" "7409" }}
      {{- merge $own .root.Values.podAnnotations | toYaml | nindent 6 }}
  spec: {{- include "pvw.pod" . | nindent 4 }}
{{- end }}

{{/* A new pod is ready before an old one hands over to it. */}}
{{- define "pvw.strategy" -}}
strategy: { rollingUpdate: { maxSurge: 25%, maxUnavailable: 0 } }
{{- end }}
