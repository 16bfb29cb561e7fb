"""What runs in a workspace: commands, their streams and terminals, and the scripts of activation."""
