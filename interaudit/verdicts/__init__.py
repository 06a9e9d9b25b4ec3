"""Where a verdict is decided: the rules on plain numbers, and their thresholds."""
