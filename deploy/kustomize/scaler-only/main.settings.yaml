# Written by deploy/generate.py. Run `make generate` to renew it.
{}
