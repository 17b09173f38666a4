"""The files of an MWAA bucket."""
