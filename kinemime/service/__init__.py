"""The service and its page: HTTP, the WebSocket, jobs and the store.

Start with `server`, which runs `kinemime serve`. `routes` has the REST API, `streams` imitates live, `jobs` converts
and learns, and `storage` keeps the results. `live_view` serves the same page, from `assets`, for `kinemime live`.
"""
