"""The messages of proto/headrace/v1, as scripts/generate-python writes them."""
