"""Settings of the scan tier."""

from typing import Annotated

from skill_tiers.settings.option import SettingsSection, option


class TrustedUrl(SettingsSection, frozen=True):
    url: Annotated[
        str,
        option(
            "An origin and a path prefix in whole segments, as `https://get.acme.example/cli/`.",
            pattern=r"^https?://[A-Za-z0-9.-]+(:[0-9]+)?(?!.*\.\.)(/[\w./~%@+=:,-]*)?(\?[^\s#]*)?$",
        ),
    ]
    reason: Annotated[str, option("Why code from there is acceptable.", pattern=r"\S")]


class ScanSettings(SettingsSection, frozen=True):
    trusted_urls: Annotated[
        tuple[TrustedUrl, ...],
        option("Installers to accept. Their findings are counted as suppressed in every summary."),
    ] = ()
    review: Annotated[
        str | None,
        option(
            "Also have this model review each skill's prose. Spends tokens.",
            flag="--review",
            metavar="PROVIDER:NAME",
            config=False,
            min_length=1,
        ),
    ] = None
