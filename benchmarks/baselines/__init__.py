"""Each published method written straight: the oracle of the tests and the baseline to beat."""
