"""The tests of one interaction term: reported, two-step, adjusted and shift."""
