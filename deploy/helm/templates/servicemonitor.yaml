{{- if .Values.serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "tierlog.metadata" . | nindent 2 }}
    {{- with .Values.serviceMonitor.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  # The alert rules expect job="tierlog".
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels:
      {{- include "tierlog.selector" . | nindent 6 }}
  endpoints:
    {{- $own := dict "port" "http" "scheme" (include "tierlog.scheme" .) }}
    {{- merge $own .Values.serviceMonitor.endpoint | list | toYaml | nindent 4 }}
{{- end }}
