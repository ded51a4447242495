"""The service and its page: HTTP, the WebSocket, jobs and the store."""
