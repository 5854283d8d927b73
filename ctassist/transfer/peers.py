"""Who may call, where results go, and the TLS between them."""

import ipaddress
import re
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from ctassist.errors import InputError

TITLE = "CTASSIST"


@dataclass(frozen=True)
class AllowedCaller:
    title: str
    network: ipaddress.IPv4Network | ipaddress.IPv6Network

    @classmethod
    def parse(cls, text: str) -> "AllowedCaller":
        """Reads TITLE@ADDRESS. A host's name is not taken, since whoever answers the look-up could then send."""
        title, at, address = text.rpartition("@")
        try:
            network = ipaddress.ip_network(address.strip().strip("[]") if at else "")
        except ValueError:
            raise InputError("bad_caller", text=text) from None
        return cls(checked_title(title), network)

    def matches(self, title: str, address: str) -> bool:
        caller = ipaddress.ip_address(address)
        return title == self.title and (getattr(caller, "ipv4_mapped", None) or caller) in self.network


@dataclass(frozen=True)
class Destination:
    title: str
    host: str
    port: int
    tls: ssl.SSLContext | None = None
    calling_title: str = TITLE

    @classmethod
    def parse(cls, text: str) -> "Destination":
        """Reads TITLE@HOST:PORT, with an IPv6 address in brackets."""
        parts = re.fullmatch(r"(.*)@(?:([\w.-]+)|\[([0-9A-Fa-f:.]+)\]):(\d{1,5})", text.strip(), re.ASCII)
        if not parts or not 0 < int(parts[4]) < 2**16:
            raise InputError("bad_destination", text=text)
        return cls(checked_title(parts[1]), parts[2] or parts[3], int(parts[4]))

    def __str__(self) -> str:
        return f"{self.title}@{endpoint(self.host, self.port)}"


def endpoint(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def checked_title(text: str) -> str:
    """Returns an AE title without its outer spaces, which DICOM ignores."""
    if not re.fullmatch(r"[ -\[\]-~]{1,16}", text.strip(" ")):
        raise InputError("bad_title", text=text)
    return text.strip(" ")


def server_tls(certificate: Path, key: Path | None, authorities: Path | None) -> ssl.SSLContext:
    """With `authorities`, every caller must show a certificate that one of them has signed."""
    context = _context(ssl.PROTOCOL_TLS_SERVER, certificate, key, authorities)
    context.verify_mode = ssl.CERT_REQUIRED if authorities else ssl.CERT_NONE
    return context


def client_tls(certificate: Path | None, key: Path | None, authorities: Path) -> ssl.SSLContext:
    """The destination's certificate must be signed by one of `authorities`, and name its host."""
    return _context(ssl.PROTOCOL_TLS_CLIENT, certificate, key, authorities)


def _context(protocol: int, certificate: Path | None, key: Path | None, authorities: Path | None) -> ssl.SSLContext:
    context = ssl.SSLContext(protocol)
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    if certificate:
        with _loading(certificate, key):
            context.load_cert_chain(certificate, key, password="")  # Without one, OpenSSL would wait at a prompt.
    if authorities:
        with _loading(authorities):
            context.load_verify_locations(authorities)
    return context


@contextmanager
def _loading(*paths: Path | None) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError("bad_tls_file", path=" or ".join(str(path) for path in paths if path)) from error
