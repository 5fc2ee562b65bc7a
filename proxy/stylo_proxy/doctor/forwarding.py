"""The `forwarding` check: whether the proxy in front tells Stylo each visitor's real IP address and host."""

from stylo_proxy.doctor.fixes import set_header
from stylo_proxy.doctor.marks import Echo
from stylo_proxy.doctor.results import CheckResults, ForwardingEchoes, Observations, fail, note, ok
from stylo_proxy.gateway.doctor_echo import AddressKind, AddressSource, EchoFlag

_SET_ADDRESS = set_header("X-Forwarded-For", "$remote_addr")
_SET_HOST = set_header("X-Forwarded-Host", "$http_host")
_TRUST_PROXY = (
    "Start Stylo with --trusted-proxy and the proxy's address, which is in Stylo's log. With the middleware, give "
    "that address to the app's server, as with uvicorn's --forwarded-allow-ips."
)
_TRUST_LESS = (
    "Have the outermost proxy replace X-Forwarded-For, and keep visitors' addresses out of --trusted-proxy and of "
    "the proxy's own list, such as nginx's set_real_ip_from."
)


def check_forwarding(observed: Observations) -> CheckResults:
    forwarding = observed.forwarding
    if not forwarding:
        return
    plain = forwarding.plain
    reached_at = forwarding.reached_at
    if not plain:
        yield note("Not checked, because the request for this check did not reach Stylo")
    elif _is_direct(plain, reached_at):
        yield ok("Stylo takes the visitor's address from the connection, and there is no sign of a proxy")
    else:
        results = [*_address(plain, reached_at), *_forged_address(plain, forwarding), *_forged_host(forwarding)]
        yield from results or [ok("The proxy tells Stylo each visitor's address and host")]


def _is_direct(plain: Echo, reached_at: AddressKind) -> bool:
    if plain.source in (AddressSource.FORWARDED, AddressSource.UNTRUSTED):
        return False
    if plain.source is AddressSource.CONNECTION and plain.network is AddressKind.PUBLIC:
        return True  # a forwarded port changes the number, and keeps the visitor's address
    return EchoFlag.SAME_PORT in plain.flags and plain.network is reached_at


def _address(plain: Echo, reached_at: AddressKind) -> CheckResults:
    if plain.source is AddressSource.UNTRUSTED:
        text = "Stylo does not trust the proxy in front, so all visitors count as one address"
        yield fail(text, _TRUST_PROXY)
    elif plain.source is AddressSource.MISSING:
        text = "The proxy in front sends no X-Forwarded-For, so all visitors count as one address"
        yield fail(text, _SET_ADDRESS)
    elif plain.source is AddressSource.CONNECTION:
        text = (
            f"The proxy in front sends no X-Forwarded-For, so Stylo and the origin see every visitor as a "
            f"{plain.network} address, and pages that are only for such addresses are open to all"
        )
        if plain.network is AddressKind.PRIVATE and reached_at is AddressKind.LOOPBACK:
            fix = f"Expected at a container's published port; check the public URL from another machine. {_SET_ADDRESS}"
            yield note(text, fix)
        else:
            yield fail(text, _SET_ADDRESS)
    elif plain.network is not AddressKind.PUBLIC and reached_at is AddressKind.PUBLIC:
        fix = (
            "Expected from inside the site's network. Otherwise that is the address of a further proxy: have each "
            "proxy append to X-Forwarded-For, and name them all with --trusted-proxy."
        )
        yield note(f"The proxy in front gives a {plain.network} address for this machine", fix)


def _forged_address(plain: Echo, forwarding: ForwardingEchoes) -> CheckResults:
    forged = forwarding.forged_address
    if not forged:
        yield note("A forged X-Forwarded-For was not checked, because its request did not reach Stylo")
        return
    if EchoFlag.CANARY_ADDRESS not in forged.flags:
        return
    text = "Stylo trusts a visitor's own X-Forwarded-For, so visitors can choose their address"
    if plain.source is not AddressSource.FORWARDED:
        yield fail(text, _SET_ADDRESS)
    elif forwarding.reached_at is AddressKind.PUBLIC:
        yield fail(text, _TRUST_LESS)
    # A proxy that appends this machine's loopback address is right, and Stylo reads past that address as a proxy's.
    elif forwarding.reached_at is AddressKind.PRIVATE or EchoFlag.CANARY_LAST in forged.flags:
        fix = f"Expected if this machine counts as a trusted proxy; check again from outside. Otherwise: {_TRUST_LESS}"
        yield note("Stylo trusts the X-Forwarded-For that this machine sends", fix)


def _forged_host(forwarding: ForwardingEchoes) -> CheckResults:
    if not forwarding.forged_host:
        text = "A forged X-Forwarded-Host was not checked, because its request got no answer from Stylo"
        yield note(text, "Expected if the proxy in front replaces 404 pages with its own.")
    elif EchoFlag.CANARY_HOST in forwarding.forged_host.flags:
        text = "Stylo trusts a visitor's own X-Forwarded-Host, so visitors can choose the origin and the links' host"
        yield fail(text, _SET_HOST)
