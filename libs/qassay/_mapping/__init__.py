"""Between messages and JSON, errors or the SDK's models. Client, gateway and services share it."""
