"""Live streams: the sockets are in the server's process, and imitation is in a worker process for each core.

Follow a frame from `client` through `server_stream` to `worker_stream`; `worker_messages` lists what passes between the
last two. `pool` admits streams and supervises the workers, and `stop_coordinator` stops the robot without them.
"""
