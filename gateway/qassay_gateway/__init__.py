"""The WebSocket and gRPC servers that clients call, and the router behind them.

This package is private: any of it may change in any release. What is public is the two protocols.
"""
