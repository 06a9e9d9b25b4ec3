"""Where a model is fitted: one REML for linear, mixed and additive models of any family."""
