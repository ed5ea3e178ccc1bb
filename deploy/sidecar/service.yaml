# Its name has each pod's address, for --server dns+http://faultproxy:8474.
apiVersion: v1
kind: Service
metadata:
  name: faultproxy
spec:
  clusterIP: None
  publishNotReadyAddresses: true # a pod that a fault has made unready must still be reached, to clear it
  selector: {faultproxy: sidecar}
  ports:
    - {name: faultproxy, port: 8474}
