"""Array helpers, size limits and process settings that every other part may use."""
