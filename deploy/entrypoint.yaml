# In place of a sidecar: faultproxy starts the app and captures its calls, so no address changes.
# The image holds faultproxy too. sidecar/service.yaml finds these pods as well.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: shop
spec:
  replicas: 5
  selector:
    matchLabels: {app: shop}
  template:
    metadata:
      labels: {app: shop, faultproxy: sidecar}
    spec:
      containers:
        - name: shop
          image: your-shop
          command: [/faultproxy, exec, --serve, "0.0.0.0:8474", --, your-command]
          env:
            - name: FAULTPROXY_TOKEN
              valueFrom:
                secretKeyRef: {name: faultproxy, key: token}
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
