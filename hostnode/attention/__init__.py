"""Which processes need a person, judged from their output, bells, input and reports."""
