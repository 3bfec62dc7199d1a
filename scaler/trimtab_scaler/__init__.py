"""The controllers that scale replicas and nodes, and the resources that steer them."""
