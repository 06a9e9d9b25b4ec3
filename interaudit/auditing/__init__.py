"""An audit from start to end: it measures, has the rules decide, and has the result worded."""
