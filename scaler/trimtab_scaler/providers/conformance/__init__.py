"""The test suite that any provider can inherit. Only `rig` can be imported without pytest."""
