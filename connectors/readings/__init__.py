"""From messages and tables of any source to a network's readings, or to rejects."""
