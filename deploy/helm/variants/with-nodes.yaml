# The default, and node scaling. Name a provider in settings.nodes.providers.
roles: {nodes: true}
