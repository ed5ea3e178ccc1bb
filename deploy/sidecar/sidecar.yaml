apiVersion: apps/v1
kind: Deployment
metadata:
  name: each-one-with-the-label
spec:
  template:
    metadata:
      labels: {faultproxy: sidecar}
    spec:
      initContainers:
        - name: faultproxy
          image: faultproxy
          restartPolicy: Always # it starts before the app, and stops after it
          args: [serve, --host, 0.0.0.0, --config, /faults/faultproxy.yaml]
          env:
            - name: FAULTPROXY_TOKEN
              valueFrom:
                secretKeyRef: {name: faultproxy, key: token}
          ports:
            - {name: faultproxy, containerPort: 8474}
          startupProbe:
            httpGet: {path: /healthz, port: 8474}
            periodSeconds: 1
            failureThreshold: 30
          resources:
            requests: {cpu: 50m, memory: 64Mi}
          securityContext:
            runAsNonRoot: true
            runAsUser: 65534
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: faultproxy, mountPath: /faults, readOnly: true}
      volumes:
        - name: faultproxy
          configMap: {name: faultproxy}
