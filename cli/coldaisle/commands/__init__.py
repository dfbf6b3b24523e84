"""One module for each subcommand of `coldaisle`. Each imports its libraries late, to keep help
quick."""
