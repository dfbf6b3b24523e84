"""A year's energy today, and what each lever would save of it."""
