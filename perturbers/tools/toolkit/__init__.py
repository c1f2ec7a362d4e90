"""Reading a toolkit's names and subjects, and writing tools that would fit among them."""
