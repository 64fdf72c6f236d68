"""Notes every address that a process of the server looks up, connects to or listens on, and stops any but 127.0.0.1."""

import os
import sys


def _watch(event, arguments):
    if event == "socket.getaddrinfo":
        host = arguments[0]
    elif event in ("socket.connect", "socket.bind", "socket.sendto") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    else:
        return
    with open(os.environ["UQSEG_HOSTS_SEEN"], "a") as seen:  # noqa: PTH123
        print(host, file=seen)
    if host not in ("127.0.0.1", "::1"):  # urllib3 binds the second to learn whether there is IPv6.
        raise OSError(f"{host} is not this machine")


sys.addaudithook(_watch)
