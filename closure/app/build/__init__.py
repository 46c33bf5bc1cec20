"""From resolved settings to the library's objects."""
