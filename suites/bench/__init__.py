"""What the benchmarks share.

A benchmark is a `Suite` (suite.py): jobs, how to play one in an `Arm` (arms.py), and how to turn
the results into a `Report` (report.py) of figures (figures.py). runner.py plays every job in every
arm, and cli/bench.py shows how a command hands its suite over. download.py fetches pinned data.
"""
