apiVersion: apps/v1
kind: Deployment
metadata:
  name: shop
  labels: {faultproxy: enabled}
spec:
  replicas: 5
  selector:
    matchLabels: {app: shop}
  template:
    metadata:
      labels: {app: shop}
    spec:
      containers:
        - name: shop
          image: your-shop
          env:
            - {name: RATES_URL, value: "http://127.0.0.1:9001"}
