"""The custom resources. Each is modelled once; its CRD is generated from the model."""
