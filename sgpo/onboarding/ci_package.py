"""Where a runner installs sgpo from. It is in no registry, so that is never a bare name."""

from __future__ import annotations

import json
import re
from importlib import metadata

from sgpo.errors import InputError

_CREDENTIALS = re.compile(r"(?<=http://)[^/]*@|(?<=https://)[^/]*@")


def checked_package(package: str) -> str:
    if _CREDENTIALS.search(package):
        raise InputError(
            "--package holds credentials, which would be committed. Leave it out, put the URL in a secret, "
            "and pass that as `package` in the workflows."
        )
    if not re.search(r"^\./|^(git\+)?(https?|ssh)://|@ *(git\+)?(https?|ssh)://", package):
        raise InputError(
            f"A runner cannot install sgpo from {package!r}. Give a git URL (git+https://…), or a path from the root "
            "of the repository (./…). A bare name would install a stranger's package."
        )
    return package


def installed_package() -> str | None:
    """The very commit that is running, if it was installed from a remote git repository."""
    try:
        origin = json.loads(metadata.distribution("sgpo").read_text("direct_url.json") or "{}")
    except (metadata.PackageNotFoundError, ValueError):
        return None
    url, vcs = origin.get("url", "").removeprefix("git+"), origin.get("vcs_info", {})
    if vcs.get("vcs") != "git" or not url.startswith(("https://", "http://", "ssh://")):
        return None
    inner = f"#subdirectory={origin['subdirectory']}" if origin.get("subdirectory") else ""
    return f"git+{_CREDENTIALS.sub('', url)}@{vcs['commit_id']}{inner}"
