# Written by deploy/generate.py. Run `make generate` to renew it.
admission:
  authoritySecret: trimtab-sizing-authority
  listenPort: 6443
  name: trimtab-sizing
  owner: trimtab-admission
  port: 6443
  service: trimtab-sizing
