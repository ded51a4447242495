"""One module for each input format. Start at `reader_table.py`, which picks a reader by the file's ending."""
