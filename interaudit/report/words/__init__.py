"""The words of figures, shapes and plans, which draw on more than an audit's records."""
