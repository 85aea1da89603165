"""The provider side of the gateway: endpoints, API keys, retries and errors."""
