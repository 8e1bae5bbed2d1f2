"""The manual against the product."""

import re
from typing import get_args, get_origin

from sgpo.project.config.schema import Config
from tests.support.commands import commands
from tests.support.repos import ROOT

PAGES = [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]


def test_every_link_leads_to_a_file_and_a_heading():
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", re.sub(r"`[^`\n]*`", "", page.read_text())):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name}: {path}"
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text()) if anchor else []
            assert not anchor or anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_every_config_key_is_documented():
    text = (ROOT / "docs/config.md").read_text()
    keys = [
        f"{table}.{field.alias or name}"
        for table, section in Config.model_fields.items()
        if get_origin(section.annotation) is not dict
        for kind in (section.annotation, *get_args(section.annotation))
        for name, field in getattr(kind, "model_fields", {}).items()
    ]
    assert "search.rounds" in keys
    assert [key for key in keys if f"`{key}`" not in text] == []


def test_every_command_and_option_is_documented():
    rows = {
        re.match(r"\| `([a-z]+(?: [a-z]+)?)", row)[1]: row
        for row in (ROOT / "docs/commands.md").read_text().splitlines()[::-1]
        if row.startswith("| `")
    }
    for name, command in commands().items():
        options = {max(parameter.opts, key=len) for parameter in command.params if parameter.opts[0].startswith("-")}
        assert [option for option in options - {"--json"} if option not in rows[name]] == []
