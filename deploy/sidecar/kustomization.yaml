# Adds faultproxy beside each pod of the Deployments that have the label faultproxy: enabled.
# It needs Kubernetes 1.29 or later, a ConfigMap faultproxy with faultproxy.yaml, and a Secret faultproxy with token.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [service.yaml]
patches:
  - path: sidecar.yaml
    target: {kind: Deployment, labelSelector: faultproxy=enabled}
