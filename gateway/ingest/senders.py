"""Who sent a request: its write key and its address."""

import base64
import ipaddress
from collections.abc import Iterable
from functools import lru_cache


@lru_cache(maxsize=1024)
def basic_user(authorization: str) -> str | None:
    """The user name in a Basic header. Any other scheme leaves the key to the body."""
    scheme, _, credentials = authorization.partition(" ")
    if scheme.lower() != "basic":
        return None
    try:
        user = base64.b64decode(credentials.strip() + "==").partition(b":")[0]
    except ValueError:
        return None
    return user.decode(errors="replace") or None


class Proxies:
    """The proxies whose word on a client's address is taken."""

    def __init__(self, networks: Iterable[str]) -> None:
        self._networks = [ipaddress.ip_network(network) for network in networks]
        self._classify = lru_cache(maxsize=4096)(self._read)

    def _read(self, text: str) -> tuple[str, bool]:
        """The address in its usual spelling, or "", and whether it is one of ours."""
        host = text.strip()
        if host.startswith("[") or host.count(":") == 1:  # some proxies add the port
            host = host.lstrip("[").partition("]")[0] if "]" in host else host.partition(":")[0]
        try:
            address = ipaddress.ip_address(host.partition("%")[0])
        except ValueError:
            return "", False
        address = getattr(address, "ipv4_mapped", None) or address
        return str(address), any(address in network for network in self._networks)

    def trusts(self, peer: str) -> bool:
        return self._classify(peer)[1]

    def client(self, peer: str, forwarded_for: Iterable[str]) -> str:
        """The nearest hop that is not ours. What lies beyond it is the client's own claim."""
        address, trusted = self._classify(peer)
        if trusted:
            for hop in reversed(",".join(forwarded_for).split(",")):
                earlier, trusted = self._classify(hop[:64])
                address = earlier or address
                if not trusted:
                    break
        return address
