"""The scale filter, and one file for each kind of evidence."""
