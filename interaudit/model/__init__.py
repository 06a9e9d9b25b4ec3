"""A formula bound to its data: rows, design, variables and their smooths."""
