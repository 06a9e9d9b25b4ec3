"""The fitting engine: one REML for linear, mixed and additive models of any family."""
