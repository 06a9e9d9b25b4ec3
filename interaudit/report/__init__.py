"""Results in words, for the terminal, Markdown and HTML."""
