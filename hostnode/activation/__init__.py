"""What makes a workspace ready to run things: ports, copied files, and approved scripts."""
