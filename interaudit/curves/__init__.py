"""The shape of a main effect: rival smoothers, fractional polynomials and per-person curves."""
