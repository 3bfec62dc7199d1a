# Written by deploy/generate.py. Run `make generate` to renew it.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- resources.yaml
namespace: trimtab
configMapGenerator:
- name: trimtab-config
  options:
    labels:
      app.kubernetes.io/component: main
      app.kubernetes.io/instance: trimtab
      app.kubernetes.io/name: trimtab
      app.kubernetes.io/version: "0.1.0"
  files:
  - settings.yaml=main.settings.yaml
- name: trimtab-nodes-config
  options:
    labels:
      app.kubernetes.io/component: nodes
      app.kubernetes.io/instance: trimtab
      app.kubernetes.io/name: trimtab
      app.kubernetes.io/version: "0.1.0"
  files:
  - settings.yaml=nodes.settings.yaml
- name: trimtab-prometheus
  options:
    labels:
      app.kubernetes.io/instance: trimtab
      app.kubernetes.io/name: trimtab
      app.kubernetes.io/version: "0.1.0"
