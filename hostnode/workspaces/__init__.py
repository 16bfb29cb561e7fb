"""The workspace kind on a host: registering, surveying and deleting."""
