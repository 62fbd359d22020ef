"""The editor's half of a socket: answered by the runner, or relayed to a stock kernel."""
