"""What installs trimtab, and its generator."""
