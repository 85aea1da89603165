"""Plan the trials of the task cases. Planning costs nothing, and finds errors in the input."""
