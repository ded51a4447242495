"""One module for each output format. `pipeline/convert/output_formats.py` picks a writer by the file's ending."""
