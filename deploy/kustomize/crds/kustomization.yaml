# Written by deploy/generate.py. Run `make generate` to renew it.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- resources.yaml
