"""`--distributed`: rank 0 runs the script, and the other ranks serve it."""
