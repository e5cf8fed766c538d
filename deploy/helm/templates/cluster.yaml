{{- if .Values.etcd.endpoints }}
# Names each pod. A broker must be found while it catches up and while it hands over, and in
# neither case is it ready.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "tierlog.podService" . }}
  {{- include "tierlog.placeAndLabels" . | nindent 2 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    {{- include "tierlog.selector" . | nindent 4 }}
  ports:
    - {name: kafka, port: 9092}
    - {name: peer, port: 9645}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "tierlog.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      {{- include "tierlog.selector" . | nindent 6 }}
{{- end }}
