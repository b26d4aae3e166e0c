"""Check changes to CustomResourceDefinitions."""
