"""The cloud-provider protocol, and the providers that ship with trimtab."""
