"""Where data enter: files, frames, fitted models and options, all ending in one ModelSpec."""
