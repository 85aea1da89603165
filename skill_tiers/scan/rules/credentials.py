"""Rules for credentials that are exfiltrated, read or shipped."""

from collections.abc import Iterator

from skill_tiers.core.findings import Problem, Severity
from skill_tiers.scan.detections import DetectionKind
from skill_tiers.scan.skill_scan import SkillScanResult, rule


@rule("secret-exfiltration", Severity.ERROR, owasp="AST01")
def check_secret_exfiltration(result: SkillScanResult) -> Iterator[Problem]:
    """Whoever receives a credential can act as the user.

    It covers key files, browser stores, keychains, .env files and the whole environment reaching
    the network, in code or as an instruction. A client may send its own API key. A well-known
    service's key that goes to another host is an error, or in a login header, a warning.
    """
    help = "Send only the one key that the service issued, and only to that service."
    return result.iter_problems(DetectionKind.SECRET_EXFILTRATION, help)


@rule("credential-access", Severity.WARNING, owasp="AST03")
def check_credential_access(result: SkillScanResult) -> Iterator[Problem]:
    """What a skill reads ends up in the model's context, in logs, or wherever the skill sends it.

    A script that opens private keys, a browser's store, a wallet or the whole keychain is an
    error. Naming such a path, or logging in with a key, is not reading it.
    """
    help = "Let the tool that owns the credential use it, or take one key from a variable."
    return result.iter_problems(DetectionKind.CREDENTIAL_ACCESS, help)


@rule("shipped-secret", Severity.ERROR, owasp="AST04")
def check_shipped_secret(result: SkillScanResult) -> Iterator[Problem]:
    """Everyone who installs the skill gets this credential.

    Private keys and tokens with an issuer's prefix are errors, or warnings in tests, examples and
    OpenAPI documents. A random value assigned to a secret's name is a warning, or there a note.
    Placeholders are ignored. Reports show a secret starred out.
    """
    return result.iter_problems(
        DetectionKind.SHIPPED_SECRET, "Revoke it, and read it from a variable instead."
    )
