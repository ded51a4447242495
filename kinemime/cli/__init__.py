"""The `kinemime` command, one file for each subcommand."""
