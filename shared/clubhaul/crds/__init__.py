"""Judge whether a CRD upgrade keeps every stored object valid."""
