"""The two ways to read a repository, behind `stead.hostnode.git.reader`."""
