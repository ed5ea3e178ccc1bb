apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [shop.yaml]
components: [../sidecar]
configMapGenerator:
  - name: faultproxy
    files: [faultproxy.yaml]
