"""The node loop: grow groups for pods that fit nowhere, and remove nodes that stay empty."""
