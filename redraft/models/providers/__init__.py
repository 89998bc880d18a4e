"""One module for each provider. Each imports its SDK only when it connects."""
