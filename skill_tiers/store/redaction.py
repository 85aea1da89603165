"""Redact recognised secrets from what the store writes.

A secret is replaced by as many asterisks as it has characters. Trials are graded before this, on
the originals; `behavioral.redacted_grading` decides what can be graded afterwards.
"""

import hashlib
import re
from collections.abc import Callable, Iterator
from itertools import islice

import msgspec
from msgspec import Struct, structs

from skill_tiers.core.json_values import map_json_strings, walk_json
from skill_tiers.core.sandbox import FileData
from skill_tiers.core.secrets import redact_secrets
from skill_tiers.core.transcript import Transcript
from skill_tiers.store.records import Grading, TrialArtifacts

MASK_PATTERN = re.compile(r"\*{3,}")

_MAX_KNOWN_SECRETS = 100
_MIN_KNOWN_SECRET_CHARS = 12
_PRIVATE_KEY_PATTERN = re.compile(r"PRIVATE KEY|^[A-Za-z\d+/]{60}", re.MULTILINE)

_secret_free_hashes: set[bytes] = set()
"""Of file contents that were searched already. Each trial of a case stores the same fixtures."""


def redact_text(text: str) -> str:
    """Return `text` with each recognised secret replaced by asterisks."""
    # Unless the text can hold a private key, a line of base64 characters is a name or a path.
    return redact_secrets(text, is_fragment=not _PRIVATE_KEY_PATTERN.search(text))


def map_strings[T: Struct](value: T, transform: Callable[[str], str]) -> T:
    """Return a copy of `value` with `transform` applied to each of its strings."""
    return msgspec.convert(map_json_strings(msgspec.to_builtins(value), transform), type(value))


def iter_strings(value: Struct) -> Iterator[str]:
    """Yield each string of `value` as `KEY: STRING`, because its key can mark it as a secret."""
    for keys, item in walk_json(msgspec.json.decode(msgspec.json.encode(value))):
        if isinstance(item, str):
            yield f"{keys[-1]}: {item}"


class SecretRedactor:
    """Redacts recognised secrets, and every other occurrence of those that `transcript` has.

    A password is recognised only next to its name, but an agent can repeat it without the name.
    """

    def __init__(self, transcript: Transcript | None = None) -> None:
        secrets: dict[str, None] = {}
        for text in iter_strings(transcript) if transcript else ():
            for mask in MASK_PATTERN.finditer(redact_text(text)):
                secret = text[mask.start() : mask.end()]
                if len(secret) >= _MIN_KNOWN_SECRET_CHARS and secret != mask[0]:
                    secrets[secret] = None
        self._known_secrets = sorted(islice(secrets, _MAX_KNOWN_SECRETS), key=len, reverse=True)

    def redact_struct[T: Struct](self, value: T) -> T:
        return map_strings(value, self._redact_text)

    def redact_artifacts(self, artifacts: TrialArtifacts) -> TrialArtifacts:
        """Return a redacted copy of `artifacts`, whose execution records what was redacted."""
        execution = artifacts.execution
        transcript = self.redact_struct(execution.transcript)
        workspace, redacted_files = {}, set(execution.redacted_files)
        for path, file in artifacts.workspace.items():
            stored_path, stored_file = self._redact_path(path), self.redact_file(file)
            workspace[stored_path] = stored_file
            if (stored_path, stored_file) != (path, file):
                redacted_files.add(stored_path)
        execution = structs.replace(
            execution,
            transcript=transcript,
            error=self._redact_text(execution.error),
            log=self._redact_text(execution.log),
            produced=tuple(map(self._redact_path, execution.produced)),
            left_out={self._redact_path(path): why for path, why in execution.left_out.items()},
            empty_directories=tuple(map(self._redact_path, execution.empty_directories)),
            is_transcript_redacted=(
                execution.is_transcript_redacted or transcript != execution.transcript
            ),
            redacted_files=tuple(sorted(redacted_files)),
        )
        return TrialArtifacts(execution, workspace)

    def redact_grading(self, grading: Grading) -> Grading:
        # The gates find a verdict by its text, so that is redacted exactly as in the manifest.
        verdicts = tuple(
            structs.replace(
                verdict,
                text=redact_text(verdict.text),
                evidence=self._redact_text(verdict.evidence),
            )
            for verdict in grading.verdicts
        )
        return structs.replace(grading, verdicts=verdicts)

    def redact_file(self, file: FileData) -> FileData:
        """Return `file` redacted, or unchanged if it is binary."""
        if b"\0" in file.content:
            return file
        text = original = file.content.decode(errors="surrogateescape")
        content_hash = hashlib.sha256(file.content).digest()
        if content_hash not in _secret_free_hashes and (text := redact_text(text)) == original:
            _secret_free_hashes.add(content_hash)
        content = self._redact_known_secrets(text).encode(errors="surrogateescape")
        return structs.replace(file, content=content)

    def _redact_path(self, path: str) -> str:
        return "/".join(map(self._redact_text, path.split("/")))

    def _redact_text(self, text: str) -> str:
        return self._redact_known_secrets(redact_text(text))

    def _redact_known_secrets(self, text: str) -> str:
        for secret in self._known_secrets:
            text = text.replace(secret, "*" * len(secret))
        return text
