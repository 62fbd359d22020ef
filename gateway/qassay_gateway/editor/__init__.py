"""The desktop editor's requests, which the runner answers or the app's own kernel does."""
