"""Where a verdict is decided: the rules, and every threshold that they and the checks use."""
