"""The uncertainty of estimates: model-based, sandwich and jackknife errors, and their tests."""
