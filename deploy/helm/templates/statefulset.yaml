{{- if not (has (toString .Values.replicas) (list "0" "1")) }}
{{- fail "replicas must be 1 or 0: Tierlog runs as a single broker" }}
{{- end }}
{{- $scheme := include "tierlog.scheme" . | upper }}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "tierlog.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  # The default waits for the pod to be ready, so it could not replace one with a bad setting.
  podManagementPolicy: Parallel
  serviceName: {{ include "tierlog.name" . }}
  selector:
    matchLabels:
      {{- include "tierlog.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "tierlog.selector" . | nindent 8 }}
        {{- with .Values.podLabels }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      annotations: {{- toYaml .Values.podAnnotations | nindent 8 }}
    spec:
      # Links would add TIERLOG_* and KAFKA_* variables, which is where settings come from.
      enableServiceLinks: false
      automountServiceAccountToken: false
      serviceAccountName: {{ .Values.serviceAccountName | default "default" }}
      imagePullSecrets: {{- toYaml .Values.image.pullSecrets | nindent 8 }}
      nodeSelector: {{- toYaml .Values.nodeSelector | nindent 8 }}
      tolerations: {{- toYaml .Values.tolerations | nindent 8 }}
      terminationGracePeriodSeconds: 90
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: tierlog
          image: {{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
          args:
            - serve
            {{- if .Values.restore }}
            - --restore
            {{- end }}
            {{- range $key, $value := include "tierlog.settings" . | fromYaml }}
            - {{ print "--set=" $key "=" $value | quote }}
            {{- end }}
          {{- with .Values.env }}
          env:
            {{- range $name, $value := . }}
            - {name: {{ $name }}, value: {{ include "tierlog.text" $value | quote }}}
            {{- end }}
          {{- end }}
          {{- with .Values.bucket.secret }}
          envFrom:
            - secretRef: {name: {{ . | quote }}}
          {{- end }}
          ports:
            - {name: kafka, containerPort: 9092}
            - {name: http, containerPort: 9644}
          # /healthz answers during recovery too, so a long start needs no startup probe.
          livenessProbe:
            httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http, scheme: {{ $scheme }}}
            timeoutSeconds: 5
            periodSeconds: 5
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /var/lib/tierlog}
            - {name: tmp, mountPath: /tmp}
            {{- if .Values.filesSecret }}
            - {name: secrets, mountPath: /etc/tierlog/secrets, readOnly: true}
            {{- end }}
      volumes:
        - {name: tmp, emptyDir: {}}
        {{- with .Values.filesSecret }}
        - name: secrets
          secret: {secretName: {{ . | quote }}}
        {{- end }}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.volume.storageClass }}
        storageClassName: {{ . }}
        {{- end }}
        resources:
          requests: {storage: {{ .Values.volume.size }}}
