{{/* At most 52 characters, since a StatefulSet adds a hash to its name in a label. */}}
{{- define "tierlog.name" -}}
{{- $name := ternary .Release.Name (print .Release.Name "-tierlog") (contains "tierlog" .Release.Name) -}}
{{ $name | trunc 52 | trimSuffix "-" }}
{{- end }}

{{/* The Service that gives each pod the name that it advertises. */}}
{{- define "tierlog.podService" -}}
{{ include "tierlog.name" . }}{{ if .Values.etcd.endpoints }}-pods{{ end }}
{{- end }}

{{- define "tierlog.selector" -}}
app.kubernetes.io/name: tierlog
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "tierlog.metadata" -}}
name: {{ include "tierlog.name" . }}
{{ include "tierlog.placeAndLabels" . }}
{{- end }}

{{- define "tierlog.placeAndLabels" -}}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "tierlog.selector" . | nindent 2 }}
  app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
  app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* A value as text. Helm would print 604800000 as 6.048e+08. */}}
{{- define "tierlog.text" -}}
{{- if kindIs "string" . }}{{ . }}
{{- else if kindIs "slice" . }}{{ join "," . }}
{{- else }}{{ toJson . }}
{{- end }}
{{- end }}

{{- define "tierlog.scheme" -}}
{{ get .Values.settings "http.ssl.enable" | toString | lower | eq "true" | ternary "https" "http" }}
{{- end }}

{{/* Refuses values that would start brokers which do not belong together. */}}
{{- define "tierlog.check" -}}
{{- $etcd := .Values.etcd }}
{{- $several := gt (int .Values.replicas) 1 }}
{{- if not (regexMatch "^[0-9]+$" (toString .Values.replicas)) }}
{{- fail "replicas must be a whole number" }}
{{- else if and $several (not $etcd.endpoints) }}
{{- fail "more than 1 replica needs etcd.endpoints: see values.cluster.yaml" }}
{{- else if and $several .Values.restore }}
{{- fail "restore needs replicas: 1, since one broker restores and the others join later" }}
{{- else if not $etcd.endpoints }}
{{- else if not .Values.bucket.url }}
{{- fail "etcd.endpoints needs bucket.url, which the brokers share" }}
{{- else if or (hasKey .Values.settings "node.id") (hasKey .Values.settings "broker.id") }}
{{- fail "settings cannot give node.id in a cluster, where it is the pod's ordinal" }}
{{- else if and (or $etcd.user $etcd.truststoreKey $etcd.keystoreKey) (not $etcd.secret) }}
{{- fail "a login or a certificate for etcd needs etcd.secret" }}
{{- end }}
{{- end }}

{{/* The settings of a member of a cluster, as YAML. Kubernetes fills in each $(VARIABLE). */}}
{{- define "tierlog.memberSettings" -}}
{{- $domain := print (include "tierlog.podService" .) "." .Release.Namespace ".svc." .Values.clusterDomain }}
node.id: $(POD_INDEX)
broker.rack: $(POD_ZONE)
advertised.listeners: {{ .Values.protocol }}://$(POD_NAME).{{ $domain }}:9092
cluster.listen: ":9645"
cluster.advertise: $(POD_NAME).{{ $domain }}:9645
{{- with .Values.etcd }}
etcd.endpoints: {{ include "tierlog.text" .endpoints | quote }}
{{- if .user }}
etcd.user: {{ .user | quote }}
etcd.password.file: /etc/tierlog/etcd/{{ .passwordKey }}
{{- end }}
{{- with .truststoreKey }}
etcd.ssl.truststore.location: /etc/tierlog/etcd/{{ . }}
{{- end }}
{{- with .keystoreKey }}
etcd.ssl.keystore.location: /etc/tierlog/etcd/{{ . }}
{{- end }}
{{- end }}
{{- end }}

{{/* The chart's own settings under the user's, as YAML. The allowed hosts of both count. */}}
{{- define "tierlog.settings" -}}
{{- $name := include "tierlog.name" . }}
{{- $short := print $name "." .Release.Namespace }}
{{- $full := print $short ".svc." .Values.clusterDomain }}
{{- $settings := dict
  "log.dirs" "/var/lib/tierlog/data"
  "listeners" (print .Values.protocol "://:9092")
  "advertised.listeners" (print .Values.protocol "://" $name "-0." $full ":9092")
  "http.listen" "0.0.0.0:9644"
}}
{{- if .Values.etcd.endpoints }}
{{- $settings = mergeOverwrite $settings (include "tierlog.memberSettings" . | fromYaml) }}
{{- end }}
{{- with .Values.bucket.url }}{{ $_ := set $settings "bucket.url" . }}{{ end }}
{{- range $key, $value := .Values.settings }}
{{- $_ := set $settings $key (include "tierlog.text" $value) }}
{{- end }}
{{- $hosts := list $short (print $short ".svc") $full (get $settings "http.allowed.hosts") }}
{{- set $settings "http.allowed.hosts" (compact $hosts | join ",") | toYaml }}
{{- end }}
