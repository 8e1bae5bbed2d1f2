"""Credentials in logs. They are other people's as often as the user's, so they are also found by their form."""

from __future__ import annotations

import re

from sgpo.secrets import Secrets

_FORMS = re.compile(
    r"-----BEGIN [A-Z ]*PRIVATE KEY-----(?s:.*?)(?:-----END [A-Z ]*PRIVATE KEY-----|\Z)"
    r"|\b(?:sk-|[sr]k_(?:live|test)_|gh[pousr]_|github_pat_|glpat-|xox[abeprs]-|hf_|AIza)(?=[\w-]*[A-Z\d])[\w-]{12,}"
    r"|\b(?:AKIA|ASIA)[A-Z\d]{16}\b"
    r"|(?<![\w-])eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]{8,}"
)
_LABELLED = re.compile(
    r"(\bBearer +)(?=[^\s\"']*\d)[\w.~+/=-]{12,}"
    r"|(://[^\s:/@]{1,100}:)[^\s/@]{1,200}(?=@)"
    r"|((?:api[_ -]?key|access[_ -]?key|token|secret|passw(?:or)?d)[\"']?(?: is |\s?[:=]\s?)[\"']?)"
    r"(?=[^\s\"',;]{0,200}\d)[^\s\"',;]{7,}[^\s\"',;.)?]",
    re.IGNORECASE,
)


def hide_keys(text: str) -> str:
    """Only those whose form leaves no doubt."""
    return _FORMS.sub("[secret]", text)


def hide_credentials(text: str, secrets: Secrets) -> str:
    text = hide_keys(secrets.hide(text))
    return _LABELLED.sub(lambda match: f"{match[1] or match[2] or match[3]}[secret]", text)
