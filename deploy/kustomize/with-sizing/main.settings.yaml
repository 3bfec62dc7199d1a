# Written by deploy/generate.py. Run `make generate` to renew it.
registration:
  apis:
  - custom
  - external
  authoritySecret: trimtab-authority
  owner: trimtab-adapter
  port: 6443
  service: trimtab
  takeOver: []
