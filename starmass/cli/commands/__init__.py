"""One module a command. Heavy imports go inside the command, to keep `--help` quick."""
