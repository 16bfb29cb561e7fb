"""What runs in a workspace: commands, their streams, and the scripts of activation."""
