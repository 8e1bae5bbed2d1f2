"""Which forge a repository lives on, and the token for it. The token goes to that forge's host and to no other."""

from __future__ import annotations

import base64
import os
import re
from urllib.parse import urlsplit

from sgpo.errors import InputError
from sgpo.forge.api import Forge
from sgpo.forge.gitea import Gitea
from sgpo.forge.github import GitHub
from sgpo.project.project import Workspace
from sgpo_archive import Remote, remote_url


def open_forge(workspace: Workspace) -> Forge:
    """Make the client for the repository's forge. No request is made yet."""
    config = workspace.settings.forge
    kind, root = _api(workspace)
    repo = config.repo
    if repo is None or config.url is None:
        url = remote_url(workspace.repository, workspace.settings.git.remote)
        if config.url is None and repo is None and _host(url) != _site_host(root):
            raise InputError(
                f"The remote {workspace.settings.git.remote} is not on {_site_host(root)}. "
                'Say where it is in sgpo.toml: [forge] kind = "gitea" or "github", and url = "…".'
            )
        repo = repo or "/".join(re.split(r"[/:]", url.rstrip("/").removesuffix(".git"))[-2:])
    token = _token()
    if not token:
        raise InputError("There is no token for the forge. Set SGPO_FORGE_TOKEN, or in Actions, GITHUB_TOKEN.")
    return (Gitea if kind == "gitea" else GitHub)(root, repo, token, workspace.secrets().hide)


def open_remote(workspace: Workspace, name: str) -> Remote:
    """Open a git remote.

    A remote on the forge's own host is given the token, so that a CI checkout need not store
    credentials.
    """
    return Remote(workspace.repository, name, _credentials(workspace, name, _token()), workspace.settings.git.hooks)


def open_remote_without_ci(workspace: Workspace, name: str) -> Remote | None:
    """Open the remote with the Actions job's own token, whose pushes start no workflow.

    None unless this is a job that also has a second token.
    """
    env = _credentials(workspace, name, _job_token()) if _job_token() != _token() else {}
    return Remote(workspace.repository, name, env, workspace.settings.git.hooks) if env else None


def starts_no_checks(workspace: Workspace) -> bool:
    """Whether the pull requests that sgpo opens will start no checks.

    That is so with the job's own token on GitHub Enterprise Server.
    """
    return _job_token() == _token() and _token().startswith("ghs_") and _api(workspace)[1].endswith("/api/v3")


def _credentials(workspace: Workspace, name: str, token: str) -> dict[str, str]:
    """The variables that make git send the token, if the remote is on the forge's host."""
    url = urlsplit(remote_url(workspace.repository, name))
    if not token or url.scheme not in ("http", "https") or url.password:
        return {}
    root = _api(workspace)[1]
    if (url.scheme, url.hostname, url.port) != (urlsplit(root).scheme, _site_host(root), urlsplit(root).port):
        return {}
    credentials = base64.b64encode(f"x-access-token:{token}".encode()).decode()
    first = int(os.environ.get("GIT_CONFIG_COUNT") or 0)
    env = {"GIT_CONFIG_COUNT": str(first + 2)}
    # The empty value clears a header that the checkout may have stored: a server refuses two.
    for number, value in enumerate(("", f"Authorization: Basic {credentials}"), first):
        env[f"GIT_CONFIG_KEY_{number}"] = f"http.{url.scheme}://{url.netloc.rpartition('@')[2]}/.extraheader"
        env[f"GIT_CONFIG_VALUE_{number}"] = value
    return env


def _job_token() -> str:
    return os.environ.get("GITHUB_TOKEN", "").strip() if os.environ.get("GITHUB_ACTIONS") == "true" else ""


def _token() -> str:
    return (os.environ.get("SGPO_FORGE_TOKEN") or os.environ.get("GITHUB_TOKEN") or "").strip()


def _api(workspace: Workspace) -> tuple[str, str]:
    """The forge's kind and the root of its API. In Actions, the runner knows both."""
    config, in_gitea = workspace.settings.forge, "GITEA_ACTIONS" in os.environ
    kind = config.kind or ("gitea" if in_gitea else "github")
    if kind == "github":
        url = (config.url or os.environ.get("GITHUB_API_URL") or "https://api.github.com").rstrip("/")
        return kind, "https://api.github.com" if url == "https://github.com" else url
    site = config.url or (os.environ.get("GITHUB_SERVER_URL") if in_gitea else None)
    if not site:
        raise InputError('sgpo.toml: forge.url is missing. Add the address of your Gitea: url = "https://…".')
    return kind, site.rstrip("/").removesuffix("/api/v1") + "/api/v1"


def _site_host(root: str) -> str:
    """The host of the forge's website, given the root of its API."""
    return _host(root).removeprefix("api.")


def _host(url: str) -> str:
    """The host of a URL, or of an address such as git@host:owner/name."""
    return (urlsplit(url if "://" in url else f"//{url.partition(':')[0]}").hostname or "").lower()
