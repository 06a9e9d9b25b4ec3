"""The `plan` command: power and stimulus choice from predictors alone."""
