---
apiVersion: apps/v1
kind: Deployment
metadata:
  managedFields:
  - {"manager":"helm","operation":"Apply","apiVersion":"apps/v1","time":"2026-12-30T07:59:06Z","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:annotations":{"f:meta.helm.sh/release-name":{},"f:meta.helm.sh/release-namespace":{}},"f:labels":{"f:app.kubernetes.io/instance":{},"f:app.kubernetes.io/managed-by":{},"f:app.kubernetes.io/name":{}}},"f:spec":{"f:replicas":{},"f:selector":{},"f:strategy":{"f:type":{}},"f:template":{"f:metadata":{"f:annotations":{"f:tideway.dev/invite":{}},"f:labels":{"f:app.kubernetes.io/instance":{},"f:app.kubernetes.io/name":{}}},"f:spec":{"f:containers":{"k:{\"name\":\"agent\"}":{".":{},"f:args":{},"f:env":{"k:{\"name\":\"POD_NAMESPACE\"}":{".":{},"f:name":{},"f:valueFrom":{"f:fieldRef":{}}},"k:{\"name\":\"TIDEWAY_TOKEN\"}":{".":{},"f:name":{},"f:valueFrom":{"f:secretKeyRef":{}}}},"f:image":{},"f:imagePullPolicy":{},"f:livenessProbe":{"f:httpGet":{"f:path":{},"f:port":{}}},"f:name":{},"f:ports":{"k:{\"containerPort\":8081,\"protocol\":\"TCP\"}":{".":{},"f:containerPort":{},"f:name":{}}},"f:readinessProbe":{"f:httpGet":{"f:path":{},"f:port":{}}},"f:resources":{"f:requests":{"f:cpu":{},"f:memory":{}}},"f:securityContext":{"f:allowPrivilegeEscalation":{},"f:capabilities":{"f:drop":{}},"f:readOnlyRootFilesystem":{}},"f:terminationMessagePolicy":{}}},"f:enableServiceLinks":{},"f:securityContext":{"f:runAsNonRoot":{},"f:runAsUser":{},"f:seccompProfile":{"f:type":{}}},"f:serviceAccountName":{}}}}}}
  annotations:
    meta.helm.sh/release-name: tideway-agent
    meta.helm.sh/release-namespace: tideway-system
  creationTimestamp: "2026-12-30T07:59:06Z"
  generation: 1
  labels:
    app.kubernetes.io/instance: tideway-agent
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: tideway-agent
  name: tideway-agent
  namespace: tideway-system
  uid: ad89abdb-beec-4c1e-9bc7-6618394e8a01
spec:
  progressDeadlineSeconds: 600
  replicas: 1
  revisionHistoryLimit: 10
  selector:
    matchLabels:
      app.kubernetes.io/instance: tideway-agent
      app.kubernetes.io/name: tideway-agent
  strategy:
    type: Recreate
  template:
    metadata:
      annotations:
        tideway.dev/invite: ab1076c8
      labels:
        app.kubernetes.io/instance: tideway-agent
        app.kubernetes.io/name: tideway-agent
    spec:
      containers:
      - args:
        - agent
        - --name=edge
        - --hub-url=https://hub.test
        - --ca-pin=sha256:004210d19f70539774f19c014dab5a32c513f0747a979b25441fbd77dee54a07
        - --log-level=info
        env:
        - name: POD_NAMESPACE
          valueFrom:
            fieldRef:
              apiVersion: v1
              fieldPath: metadata.namespace
        - name: TIDEWAY_TOKEN
          valueFrom:
            secretKeyRef:
              key: token
              name: tideway-agent-invite
              optional: true
        image: tideway:dev
        imagePullPolicy: IfNotPresent
        livenessProbe:
          failureThreshold: 3
          httpGet:
            path: /healthz
            port: health
            scheme: HTTP
          periodSeconds: 10
          successThreshold: 1
          timeoutSeconds: 1
        name: agent
        ports:
        - containerPort: 8081
          name: health
          protocol: TCP
        readinessProbe:
          failureThreshold: 3
          httpGet:
            path: /readyz
            port: health
            scheme: HTTP
          periodSeconds: 10
          successThreshold: 1
          timeoutSeconds: 1
        resources:
          requests:
            cpu: 10m
            memory: 64Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
        terminationMessagePath: /dev/termination-log
        terminationMessagePolicy: FallbackToLogsOnError
      dnsPolicy: ClusterFirst
      enableServiceLinks: false
      restartPolicy: Always
      schedulerName: default-scheduler
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      serviceAccount: tideway-agent
      serviceAccountName: tideway-agent
      terminationGracePeriodSeconds: 30
status: {}
