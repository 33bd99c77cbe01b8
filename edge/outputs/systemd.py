"""Readiness and the watchdog, as sd_notify(3) describes them."""

import os
import socket
from contextlib import suppress


def notify(**fields: object) -> None:
    """Outside systemd it does nothing."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        lines = (f"{name}={' '.join(str(value).split())}" for name, value in fields.items())
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
            abstract = "\0" + address[1:] if address.startswith("@") else None
            sender.sendto("\n".join(lines).encode(), socket.MSG_DONTWAIT, abstract or address)
