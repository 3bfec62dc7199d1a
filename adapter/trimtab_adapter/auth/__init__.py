"""Delegated authentication and authorisation: the cluster decides who may read what."""
