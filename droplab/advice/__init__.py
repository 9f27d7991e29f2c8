"""All that chooses or judges a setting on a user's data: what is estimated, not proved."""
