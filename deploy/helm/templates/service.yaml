apiVersion: v1
kind: Service
metadata:
  {{- include "tierlog.metadata" . | nindent 2 }}
spec:
  # Headless, which gives a lone broker's pod the name that it advertises.
  clusterIP: None
  selector:
    {{- include "tierlog.selector" . | nindent 4 }}
  ports:
    - {name: kafka, port: 9092}
    - {name: http, port: 9644}
