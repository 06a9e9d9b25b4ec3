"""The tests of one term: reported, two-step, adjusted and shift, and their simulation."""
