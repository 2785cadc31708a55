"""What any part may use: errors, files, text, progress, the machine, and plain linear algebra."""
