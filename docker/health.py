"""The container's health check: whether the service is ready, with TLS or without."""

import ssl
import sys
from contextlib import suppress
from http.client import HTTPConnection, HTTPException, HTTPSConnection

PORT = int(sys.argv[1]) if sys.argv[1:] else 8750

unchecked = ssl.create_default_context()  # it talks only to its own container, and sends no secret
unchecked.check_hostname, unchecked.verify_mode = False, ssl.CERT_NONE
for connection in (
    HTTPConnection("127.0.0.1", PORT, 4),
    HTTPSConnection("127.0.0.1", PORT, timeout=4, context=unchecked),
):
    with suppress(OSError, HTTPException):
        connection.request("GET", "/ready")
        sys.exit(connection.getresponse().status != 200)
sys.exit(1)
