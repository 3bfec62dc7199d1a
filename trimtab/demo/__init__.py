"""`trimtab demo`: a traffic surge on the sandbox."""
