# Written by deploy/generate.py. Run `make generate` to renew it.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- resources.yaml
configMapGenerator:
- name: trimtab
  namespace: trimtab
  options:
    labels:
      app.kubernetes.io/component: main
      app.kubernetes.io/instance: trimtab
      app.kubernetes.io/name: trimtab
      app.kubernetes.io/version: 0.1.0
  files:
  - settings.yaml=trimtab.settings.yaml
- name: trimtab-prometheus
  namespace: trimtab
  options:
    labels:
      app.kubernetes.io/instance: trimtab
      app.kubernetes.io/name: trimtab
      app.kubernetes.io/version: 0.1.0
