"""Lazy expressions and compiled functions, and how NumPy's own functions reach them."""
