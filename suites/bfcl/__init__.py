"""Function-calling robustness: BFCL cases as published, rephrased and with more tools."""
