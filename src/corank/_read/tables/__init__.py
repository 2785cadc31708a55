"""What the formats share: where a table starts, and which of its columns are coordinates."""
