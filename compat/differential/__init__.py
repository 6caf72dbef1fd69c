"""Compares Skerry with OpenSearch on random mappings, documents and searches."""
