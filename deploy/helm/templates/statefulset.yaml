{{- include "tierlog.check" . }}
{{- $isCluster := not (empty .Values.etcd.endpoints) }}
{{- $scheme := include "tierlog.scheme" . | upper }}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "tierlog.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  # The default waits for the pod to be ready, so it could not replace one with a bad setting.
  podManagementPolicy: Parallel
  {{- if $isCluster }}
  updateStrategy: {type: {{ .Values.cluster.updateStrategy }}}
  {{- end }}
  serviceName: {{ include "tierlog.podService" . }}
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
      {{- if $isCluster }}
      topologySpreadConstraints:
        {{- range $label, $otherwise := .Values.cluster.spread }}
        - topologyKey: {{ $label }}
          maxSkew: 1
          whenUnsatisfiable: {{ $otherwise }}
          nodeTaintsPolicy: Honor
          labelSelector:
            matchLabels:
              {{- include "tierlog.selector" $ | nindent 14 }}
        {{- end }}
      {{- end }}
      # Enough to hand leadership over, which takes up to 25 seconds, and then to stop.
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
          {{- if or $isCluster .Values.env }}
          env:
            {{- if $isCluster }}
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: POD_INDEX
              valueFrom: {fieldRef: {fieldPath: "metadata.labels['apps.kubernetes.io/pod-index']"}}
            - name: POD_ZONE
              valueFrom: {fieldRef: {fieldPath: "metadata.labels['topology.kubernetes.io/zone']"}}
            {{- end }}
            {{- range $name, $value := .Values.env }}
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
            {{- if $isCluster }}
            - {name: peer, containerPort: 9645}
            {{- end }}
          # /healthz answers during recovery too, so a long start needs no startup probe.
          livenessProbe:
            httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http, scheme: {{ $scheme }}}
            timeoutSeconds: 5
            periodSeconds: 5
            {{- if $isCluster }}
            # /readyz does not wait for replicas to catch up. Unlike minReadySeconds, this holds
            # back evictions as well as updates.
            successThreshold: {{ div .Values.cluster.catchUpSeconds 5 | add1 }}
            {{- end }}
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
            {{- if .Values.etcd.secret }}
            - {name: etcd, mountPath: /etc/tierlog/etcd, readOnly: true}
            {{- end }}
      volumes:
        - {name: tmp, emptyDir: {}}
        {{- with .Values.etcd.secret }}
        - name: etcd
          secret: {secretName: {{ . | quote }}}
        {{- end }}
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
