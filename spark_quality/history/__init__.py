"""A gate's stored runs, summed up as trends for the `history` command and the report."""
