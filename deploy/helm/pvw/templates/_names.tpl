{{- define "pvw.name" -}}
{{ ternary .Release.Name (printf "%s-pvw" .Release.Name) (contains "pvw" .Release.Name) | trunc 38 | trimSuffix "-" }}
{{- end }}

{{- define "pvw.release" -}}
app.kubernetes.io/name: pvw
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* This and the next take a list of the root and a component. */}}
{{- define "pvw.selector" -}}
{{ include "pvw.release" (first .) }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "pvw.metadata" -}}
name: {{ include "pvw.name" (first .) }}-{{ last . }}
labels:
  {{- include "pvw.selector" . | nindent 2 }}
  app.kubernetes.io/managed-by: Helm
{{- end }}

{{- define "pvw.store" -}}
{{- if eq (empty .Values.store.s3.url) (not .Values.store.volume.enabled) }}
{{- fail "the world needs one store: give store.s3.url, or set store.volume.enabled" }}
{{- end }}
{{- .Values.store.s3.url | default "/store/world" }}
{{- end }}

{{/* Takes a list of the root and one of cluster, clients and key. */}}
{{- define "pvw.secret" -}}
{{- $root := first . }}
{{- $given := dict "cluster" $root.Values.tls.clusterSecret "clients" $root.Values.tls.clientsSecret "key" $root.Values.auth.keySecret "velocity" $root.Values.minecraft.velocitySecret "federation" $root.Values.federation.keySecret }}
{{- $keys := dict "cluster" "tls.clusterSecret" "clients" "tls.clientsSecret" "key" "auth.keySecret" }}
{{- if not (or (get $given (last .)) $root.Values.generateSecrets) }}
{{- fail (printf "name a secret in %s, or set generateSecrets" (get $keys (last .))) }}
{{- end }}
{{- get $given (last .) | default (printf "%s-%s" (include "pvw.name" $root) (last .)) }}
{{- end }}

{{- define "pvw.settings" -}}
{{- $own := dict "auth" (dict "key" "/secrets/key/key") "tls" (dict "cluster" "/secrets/cluster" "cluster_name" .Values.tls.clusterName) }}
{{- if not .Values.tls.endsAtLoadBalancer }}
{{- $_ := set $own.tls "clients" "/secrets/clients" }}
{{- end }}
{{- if .Values.minecraft.enabled }}
{{- $_ := required "minecraft.enabled needs a secret in minecraft.velocitySecret" .Values.minecraft.velocitySecret }}
{{- $_ := set $own "minecraft" (dict "velocity_secret" "/secrets/velocity/secret") }}
{{- end }}
{{- if .Values.federation.keySecret }}
{{- $_ := set $own "federation" (dict "key" "/secrets/federation/key") }}
{{- end }}
{{- with .Values.sims }}
{{- if .autoscale }}
{{- $_ := set $own "kubernetes" (dict "sims" (printf "%s-sim" (include "pvw.name" $)) "sims_min" (int .min) "sims_max" (int .max) "spares" (int .spares) "shrink_after_ms" (mul .shrinkAfterSeconds 1000)) }}
{{- end }}
{{- end }}
{{- mergeOverwrite (deepCopy .Values.settings) $own | toToml }}
{{- end }}
