"""Running a script against a real framework, which uv installs from the lock file on first use."""

import json
import os
import shutil
import subprocess
from functools import reduce

import pytest

from tests.compiler.edits import edited
from tests.support.repos import ROOT

QUIET = {
    "ANONYMIZED_TELEMETRY": "False",
    "CREWAI_DISABLE_TELEMETRY": "true",
    "CREWAI_DISABLE_TRACKING": "true",
    "CREWAI_DISABLE_VERSION_CHECK": "true",
    "CREWAI_TRACING_ENABLED": "false",
    "DO_NOT_TRACK": "1",
    "LANGCHAIN_TRACING_V2": "false",
    "LANGSMITH_TRACING": "false",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LOGFIRE_SEND_TO_LOGFIRE": "false",
    "OTEL_SDK_DISABLED": "true",
}
NO_PROVIDER = {
    **dict.fromkeys(("OPENAI_BASE_URL", "ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL"), "http://127.0.0.1:9"),
    **dict.fromkeys(("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GOOGLE_API_KEY"), "none"),
}


def write_variants(folder, variants):
    """Write each variant, a harness followed by its edits, into the folder `v_<name>`."""
    for name, (files, *edits) in variants.items():
        for path, text in reduce(edited, edits, files).items():
            file = folder / f"v_{name}" / path
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text, encoding="utf-8")


def run_with(group, script, folder):
    """Run `script` in `folder` with a dependency group installed, and return the JSON on its last line of output."""
    if shutil.which("uv") is None:
        pytest.skip("needs uv")
    environment = ROOT / f".venv-{group}"
    subprocess.run(
        ["uv", "sync", "--quiet", "--frozen", "--only-group", group],
        cwd=ROOT,
        env={**os.environ, "UV_PROJECT_ENVIRONMENT": str(environment), "VIRTUAL_ENV": str(environment)},
        check=True,
    )
    done = subprocess.run(
        [environment / "bin/python", "-c", script],
        cwd=folder,
        env={"PATH": os.environ["PATH"], "HOME": str(folder), **QUIET, **NO_PROVIDER},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1])
