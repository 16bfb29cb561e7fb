"""The built-in kinds. Each routes its verbs to the parts that do the work, and joins those parts."""
