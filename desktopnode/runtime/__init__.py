"""What every feature runs on: the file, the connections and the sweep."""
