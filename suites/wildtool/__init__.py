"""Sessions of several tasks, in the format and by the protocol of WildToolBench."""
