"""Who may reach a service's port. Off loopback, every one of them needs a login."""

import ipaddress
import os
from urllib.parse import urlsplit

from coord.errors import InputError

FLOWER_LOGIN = "COORD_FLOWER_AUTH"
DASHBOARD_LOGIN = "COORD_DASHBOARD_AUTH"
METRICS_TOKEN = "COORD_METRICS_TOKEN"
SERVE_TOKEN = "COORD_SERVE_TOKEN"
# Pyro reads these itself, so HpBandSter's workers need no change to log in with a certificate.
PYRO_SWITCHES = "PYRO_SSL", "PYRO_SSL_REQUIRECLIENTCERT"
PYRO_FILES = "PYRO_SSL_CACERTS", "PYRO_SSL_SERVERCERT", "PYRO_SSL_CLIENTCERT"


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def is_foreign(host: str, origin: str | None) -> bool:
    """Tell whether an HTTP request with these headers comes from another site's page.

    Such a page either names its origin, or has pointed its own host name at loopback.
    """
    try:
        name = urlsplit(f"//{host}").hostname or ""
        is_same_origin = origin is None or urlsplit(origin).netloc == host
    except ValueError:
        return True
    return not (is_loopback(name) and is_same_origin)


def login(variable: str, service: str, host: str) -> str | None:
    """Return the variable's USER:PASSWORD, or None if the service may do without on this host."""
    given = _secret(variable)
    if given:
        user, _, password = given.partition(":")
        if not user or not password:
            raise InputError(f"{variable} is not a login. Set it to USER:PASSWORD.")
    elif not is_loopback(host):
        raise InputError(
            f"--host: off loopback, {service} needs a login. Set {variable}=USER:PASSWORD."
        )
    return given


def metrics_token(host: str) -> str | None:
    """Return the bearer token, or None if the metrics may do without on this host."""
    token = _secret(METRICS_TOKEN)
    if not token and not is_loopback(host):
        raise InputError(
            f"--metrics-host: off loopback, the metrics need a login. Set {METRICS_TOKEN} to a "
            "secret, and give Prometheus the same one as its bearer token."
        )
    return token


def serve_token(host: str) -> str | None:
    """Return the bearer token, or None if a model may be served without one on this host."""
    token = _secret(SERVE_TOKEN)
    if not token and not is_loopback(host):
        raise InputError(
            f"--host: off loopback, the model needs a login. Set {SERVE_TOKEN} to a secret, and "
            "have clients send it as their bearer token."
        )
    return token


def check_nameserver(where: str, host: str) -> None:
    """Refuse a Pyro nameserver that would take jobs and results from anyone on the network."""
    if is_loopback(host):
        return
    lacking = []
    for name in PYRO_SWITCHES:
        if os.getenv(name, "").lower() not in ("1", "yes", "on", "true"):
            lacking.append(f"{name}=1")
    for name in PYRO_FILES:
        if not os.path.exists(os.getenv(name, "")):
            lacking.append(f"{name}=FILE")
    if lacking:
        raise InputError(
            f"{where}: off loopback, the Pyro nameserver needs a login, which is a TLS "
            f"certificate. Set {' '.join(lacking)}, here and for each worker. docs/cluster.md "
            "shows how to make the file."
        )


def _secret(name: str) -> str | None:
    secret = os.environ.get(name)
    if secret and not (secret.isascii() and secret.isprintable()):
        raise InputError(f"{name} must be printable ASCII, or no login can match it. Change it.")
    return secret or None
