"""The REST routes, with a file for each kind of record. `service` has the page, the socket and the stop."""
