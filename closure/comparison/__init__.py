"""Tables and reports from the JSON files of stored runs."""
