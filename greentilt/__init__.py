"""What users touch: the Study API, the command line, the report and the demo shop."""
