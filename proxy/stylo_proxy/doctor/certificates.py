"""Says what is wrong with a site's TLS certificate, and how to fix it."""

from stylo_proxy.doctor.results import CheckResult, fail
from stylo_proxy.http.fetch import BadCertificate

_NOT_YET_VALID = ("is not valid yet", "Check this machine's clock, and then the dates of the certificate.")
_EXPIRED = (
    "has expired",
    "Renew it, and any expired certificate in its chain. If you already have, reload the server that terminates TLS.",
)
_WRONG_NAME = (
    "was issued for another name",
    "Use a host name that the certificate lists, or get a certificate for this name. "
    "If the server has several certificates, make sure that it picks the right one.",
)
_SELF_SIGNED = (
    "is self-signed, so its issuer is unknown",
    "Get one from a public authority. For a private site, give the certificate to this command with --ca FILE.",
)
_UNKNOWN_ISSUER = (
    "has an unknown issuer",
    "Have the server send the full chain, with the intermediate certificates (certbot's fullchain.pem). "
    "For a private authority, give its root certificate to this command with --ca FILE.",
)
# By the numbers in OpenSSL's x509_vfy.h, which the ssl module does not name.
_PROBLEMS = {
    2: _UNKNOWN_ISSUER,  # UNABLE_TO_GET_ISSUER_CERT
    9: _NOT_YET_VALID,  # CERT_NOT_YET_VALID
    10: _EXPIRED,  # CERT_HAS_EXPIRED
    18: _SELF_SIGNED,  # DEPTH_ZERO_SELF_SIGNED_CERT
    19: _UNKNOWN_ISSUER,  # SELF_SIGNED_CERT_IN_CHAIN
    20: _UNKNOWN_ISSUER,  # UNABLE_TO_GET_ISSUER_CERT_LOCALLY
    62: _WRONG_NAME,  # HOSTNAME_MISMATCH
    64: _WRONG_NAME,  # IP_ADDRESS_MISMATCH
}


def explain_certificate(error: BadCertificate) -> CheckResult:
    if error.code not in _PROBLEMS:
        return fail(f"TLS fails, because {error}", "Have the certificate issued again, and serve its full chain.")
    problem, fix = _PROBLEMS[error.code]
    return fail(f"The TLS certificate of {error.host} {problem}", fix)
