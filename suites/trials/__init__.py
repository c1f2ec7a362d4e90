"""Trials: running an agent k times through a proxy, clean and shaken, for pass^k.

Nothing is imported here, so that the pytest plugin can plan trials without loading the proxy.
"""
