"""From formula text to terms, values and matrices, without running any of it as code."""
