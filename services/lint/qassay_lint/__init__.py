"""The lint service: quick checks of ansätze and workflows. Private: its API is `lint.proto`."""
