"""Looking at the raw series behind a reading, before the count is lowered on it."""
