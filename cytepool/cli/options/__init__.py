"""What the commands take. Nothing here loads a numerical library, so that --help is quick."""
