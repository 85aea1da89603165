"""Report rows for the hosts, programs and secrets that scan found each skill to use."""

from msgspec import Struct, structs


class Capabilities(Struct, frozen=True, kw_only=True):
    hosts: tuple[str, ...] = ()
    programs: tuple[str, ...] = ()
    secrets: tuple[str, ...] = ()

    def subtract(self, other: Capabilities | None) -> Capabilities:
        """Return the capabilities that `other` lacks."""
        return Capabilities(
            **{
                kind: tuple(name for name in getattr(self, kind) if name not in known_names)
                for kind in structs.asdict(Capabilities())
                for known_names in [set(getattr(other, kind, ()))]
            }
        )


class SkillCapabilities(Capabilities, frozen=True, kw_only=True):
    skill: str
    path: str
    gained: Capabilities | None = None
    """The capabilities that are new since the ref of --new-since or --changed."""
