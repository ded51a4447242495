"""Live streams: sockets in the server, and imitation in a process for each core."""
