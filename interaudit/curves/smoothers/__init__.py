"""Ways to let one variable's effect curve."""
