"""Records a run's model replies, and replays them while the tools run for real."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from datetime import UTC, date, datetime
from pathlib import Path

import msgspec
from msgspec import Struct

from skill_tiers.core.errors import InvalidFileError, Unmeasured, UsageError
from skill_tiers.core.files import write_atomically
from skill_tiers.documents import VersionedFormat
from skill_tiers.gateway import api_formats
from skill_tiers.gateway.calls import CallHandler, CallResult, ModelCall
from skill_tiers.gateway.http_messages import HttpResponse
from skill_tiers.gateway.providers.keys import KeyRedactor
from skill_tiers.gateway.replay import masking
from skill_tiers.gateway.replay.harness_text import remove_harness_text
from skill_tiers.gateway.replay.request_matching import (
    RequestSection,
    find_first_difference,
    split_request,
)

_RECORD_AGAIN_HELP = "Record the run again."


class ReplayMismatchError(Unmeasured):
    """A request matches no unused call in the recording."""


class _RecordedCall(Struct, frozen=True):
    path: str
    request: list[int]
    """Indexes into the recording's `sections`, since each request repeats the previous one."""
    status: int
    content_type: str
    reply: str
    error: str = ""


class _Recording(Struct):
    version: int
    session: str
    day: date
    sections: list[RequestSection]
    calls: list[_RecordedCall]

    def __post_init__(self) -> None:
        indexes = range(len(self.sections))
        if not all(index in indexes for call in self.calls for index in call.request):
            raise ValueError("a call refers to a section index that does not exist")


# Version 2 added masks and secret placeholders. Version 1 has neither, and needs no conversion.
_RECORDING_FORMAT = VersionedFormat(_Recording, _RECORD_AGAIN_HELP, {1: lambda data: data})


def get_today() -> date:
    return datetime.now(UTC).date()


class Recorder:
    """Writes one file for each session that ends without an error."""

    def __init__(self, directory: Path) -> None:
        try:
            directory.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise UsageError(f"cannot record in {directory}: {error.strerror}") from error
        self.directory = directory

    def open_session(
        self, name: str, send_live: CallHandler, paths: Mapping[str, str], redactor: KeyRedactor
    ) -> _SessionRecorder:
        return _SessionRecorder(_RecordingFile(self.directory, name, paths, redactor), send_live)


class Replayer:
    """Serves calls from a recording. It discards the live handler, so it cannot call a provider."""

    def __init__(self, directory: Path) -> None:
        if not any(directory.glob("*.json")):
            raise UsageError(f"there is no recording in {directory}", "Record a run there first.")
        self.directory = directory

    def open_session(
        self, name: str, _: CallHandler, paths: Mapping[str, str], redactor: KeyRedactor
    ) -> _SessionReplayer:
        return _SessionReplayer(_RecordingFile(self.directory, name, paths, redactor))


class _RecordingFile:
    """The file of the session `name`, in which placeholders stand for this run's `paths`."""

    def __init__(
        self, directory: Path, name: str, paths: Mapping[str, str], redactor: KeyRedactor
    ) -> None:
        slug = re.sub(r"[^a-z\d]+", "-", name.lower())[:80].strip("-")
        digest = hashlib.sha256(name.encode(errors="replace")).hexdigest()[:12]
        self.name = name
        self.path = directory / f"{slug}-{digest}.json"
        self._paths = paths
        self._redactor = redactor

    def normalize_request(self, call: ModelCall) -> list[RequestSection]:
        """Return the sections of the request in `call`, without API keys or this run's paths."""
        return [
            RequestSection(section.label, self.normalize_text(section.text))
            for section in split_request(call.request)
        ]

    def normalize_text(self, text: str, *, is_reply: bool = False) -> str:
        """Return `text` without API keys or this run's paths. A reply may split a path in two."""
        # Longest first, because one path can contain another.
        for name, path in sorted(self._paths.items(), key=lambda item: -len(item[1])):
            placeholder = masking.format_placeholder(name)
            text = text.replace(path, placeholder)
            if is_reply:
                pattern = re.compile(re.escape(path))
                text = masking.replace_in_reply(text, pattern, {path: placeholder}.__getitem__)
        return self._redactor(text)

    def restore_paths(self, text: str) -> str:
        for name, path in self._paths.items():
            text = text.replace(masking.format_placeholder(name), path)
        return text

    def read_recording(self) -> _Recording:
        try:
            recording = _RECORDING_FORMAT.read_file(self.path)
        except InvalidFileError as error:
            raise Unmeasured(f"{error.message}. {error.help}") from error
        if recording is None:
            raise Unmeasured(f"nothing was recorded for {self.name}. {_RECORD_AGAIN_HELP}")
        return recording

    def write_recording(self, sections: list[RequestSection], calls: list[_RecordedCall]) -> None:
        recording = _Recording(_RECORDING_FORMAT.version, self.name, get_today(), sections, calls)
        try:
            write_atomically(self.path, msgspec.json.format(msgspec.json.encode(recording)) + b"\n")
        except OSError as error:
            raise Unmeasured(f"cannot write {self.path}: {error.strerror}") from error


class _SessionRecorder:
    def __init__(self, file: _RecordingFile, send_live: CallHandler) -> None:
        self._file = file
        self._send_live = send_live
        self._completed: list[tuple[ModelCall, CallResult]] = []

    async def send(self, call: ModelCall) -> CallResult:
        result = await self._send_live(call)
        if not result.retryable:
            self._completed.append((call, result))
        return result

    def finish(self) -> None:
        """Write the session's calls, with their secrets masked."""
        requests = [self._file.normalize_request(call) for call, _ in self._completed]
        results = [result for _, result in self._completed]
        bodies = [result.response.content.decode(errors="replace") for result in results]
        sections = dict.fromkeys(section for request in requests for section in request)
        texts = [section.text for section in sections]
        for body, result in zip(bodies, results, strict=True):
            texts += masking.iter_reply_texts(body, result.reply)
        masker = masking.SecretMasker(texts)
        masked = {
            section: RequestSection(section.label, masker.mask_text(section.text))
            for section in sections
        }
        indexes = {section: index for index, section in enumerate(sections)}
        calls = []
        for (call, result), request, body in zip(self._completed, requests, bodies, strict=True):
            secrets = _read_request_secrets([masked[section] for section in request], request)
            body = self._file.normalize_text(body, is_reply=True)
            recorded_call = _RecordedCall(
                path=call.http_request.path,
                request=[indexes[section] for section in request],
                status=result.response.status,
                content_type=result.response.content_type,
                reply=masker.mask_reply(body, result.reply.text if result.reply else "", secrets),
                error=masker.mask_text(result.error),
            )
            calls.append(recorded_call)
        self._file.write_recording(list(masked.values()), calls)


class _SessionReplayer:
    def __init__(self, file: _RecordingFile) -> None:
        self._file = file
        self._recording: _Recording | None = None

    async def send(self, call: ModelCall) -> CallResult:
        recorded_call, secrets = self._pop_matching_call(call)
        body = self._file.restore_paths(masking.restore_secrets(recorded_call.reply, secrets))
        response = HttpResponse(recorded_call.status, recorded_call.content_type, body.encode())
        if recorded_call.error or call.route.counts_tokens:
            return CallResult(response, error=recorded_call.error)
        return CallResult(
            response, api_formats.parse_reply(call.route.api_format, response.content)
        )

    def finish(self) -> None:
        """Do nothing: a replay never changes its recording."""

    def _pop_matching_call(self, call: ModelCall) -> tuple[_RecordedCall, list[str]]:
        """Remove and return the recorded call that matches `call`, with the live request's secrets.

        Subagents run concurrently, so any unused call may be the match.
        """
        recording = self._recording = self._recording or self._file.read_recording()
        path, name = call.http_request.path, self._file.name
        live = remove_harness_text(name, self._file.normalize_request(call))
        differences = []
        for candidate in [recorded for recorded in recording.calls if recorded.path == path]:
            sections = remove_harness_text(name, [recording.sections[i] for i in candidate.request])
            difference = find_first_difference(sections, recording.day, live, get_today())
            if difference is None:
                recording.calls.remove(candidate)
                return candidate, _read_request_secrets(sections, live)
            differences.append(difference)
        no_candidate = 0, f"the recording has no further call to {path}"
        _, closest = max(differences, key=lambda difference: difference[0], default=no_candidate)
        raise ReplayMismatchError(f"a request differs from the recording: {closest}")


def _read_request_secrets(
    recorded: Sequence[RequestSection], live: Sequence[RequestSection]
) -> list[str]:
    """Return the values in `live` that are masked in `recorded`, in order."""
    return [
        value
        for recorded_section, live_section in zip(recorded, live, strict=True)
        for value in masking.read_masked_values(recorded_section.text, live_section.text)
    ]
