"""The methods of `Client` that call a service, and the code that builds their requests.

Each method starts its private server before it imports gRPC, so that both processes load at once.
"""
