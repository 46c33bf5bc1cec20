"""`closure reproduce`: from table files to runs, and from runs to tables and a report."""
