"""The drawing of figures, from numbers that are already computed."""
