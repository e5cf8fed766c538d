{{/* At most 52 characters, since a StatefulSet adds a hash to its name in a label. */}}
{{- define "tierlog.name" -}}
{{- $name := ternary .Release.Name (print .Release.Name "-tierlog") (contains "tierlog" .Release.Name) -}}
{{ $name | trunc 52 | trimSuffix "-" }}
{{- end }}

{{- define "tierlog.selector" -}}
app.kubernetes.io/name: tierlog
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "tierlog.metadata" -}}
name: {{ include "tierlog.name" . }}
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
{{- with .Values.bucket.url }}{{ $_ := set $settings "bucket.url" . }}{{ end }}
{{- range $key, $value := .Values.settings }}
{{- $_ := set $settings $key (include "tierlog.text" $value) }}
{{- end }}
{{- $hosts := list $short (print $short ".svc") $full (get $settings "http.allowed.hosts") }}
{{- set $settings "http.allowed.hosts" (compact $hosts | join ",") | toYaml }}
{{- end }}
