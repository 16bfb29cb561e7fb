"""What a terminal makes of a program's output: its screen, its answers, its bells. It knows no keeper."""
