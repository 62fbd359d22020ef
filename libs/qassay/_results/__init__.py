"""What the client returns, and its saved forms."""
