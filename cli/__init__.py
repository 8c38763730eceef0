"""The `tilescribe` command. Each file parses one command's options, and prints its result."""
