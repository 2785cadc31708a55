"""What is ranked: points under a metric, or given distances."""
