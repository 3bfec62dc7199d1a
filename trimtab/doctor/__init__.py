"""`trimtab doctor`. `finding/` gathers facts and judges none; `judging/` is pure."""
