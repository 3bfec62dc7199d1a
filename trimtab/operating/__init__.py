"""What `trimtab status`, `explain`, `pause` and `resume` do."""
