"""The same request, as other people would type or say it."""
