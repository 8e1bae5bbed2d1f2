"""The client and the mock against GitHub's published description of its REST API.

That is too large to keep here. Set OPENAPI_OF_GITHUB to `generated/api.github.com.json` of the npm package
@octokit/openapi. The one GraphQL request is outside it.
"""

import json
import os
import re
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import pytest

from sgpo.forge.api import Description
from sgpo.forge.github import GitHub
from tests.support.forge_server import BOT, PERSON, TOKEN, GitHubServer
from tests.support.model_server import Raw
from tests.support.teams import signing_key, with_bare_remote

FILE = os.environ.get("OPENAPI_OF_GITHUB")
pytestmark = pytest.mark.skipif(not FILE, reason="needs OPENAPI_OF_GITHUB")
TYPES = {"object": dict, "array": list, "string": str, "integer": int, "number": int | float, "boolean": bool}


class Api:
    def __init__(self):
        self.document = json.loads(Path(FILE).read_bytes())

    def resolved(self, part):
        while "$ref" in part:
            keys, part = part["$ref"].split("/")[1:], self.document
            for key in keys:
                part = part[key]
        return part

    def operation(self, method, path):
        fitting = [name for name in self.document["paths"] if re.fullmatch(re.sub("{.*?}", "[^/]+", name), path)]
        return self.document["paths"][min(fitting, key=lambda name: name.count("{"))][method.lower()]

    def faults(self, value, schema, whole, at=""):
        """Unknown fields and wrong types or keywords. With `whole`, also missing fields."""
        schema = self.resolved(schema)
        if options := schema.get("oneOf") or schema.get("anyOf"):
            return min((self.faults(value, option, whole, at) for option in options), key=len)
        if parts := [self.resolved(part) for part in schema.get("allOf", ())]:
            schema = {"properties": {key: item for part in parts for key, item in part["properties"].items()}}
        if value is None:
            return [] if schema.get("nullable") else [f"{at} is null"]
        if not isinstance(value, TYPES[schema.get("type", "object")]) or value not in schema.get("enum", [value]):
            return [f"{at} is {value!r}"]
        if isinstance(value, list):
            return [fault for item in value for fault in self.faults(item, schema["items"], whole, at)]
        found = [f"{at}.{key} is missing" for key in schema.get("required", ()) if whole and key not in value]
        for key, item in value.items() if isinstance(value, dict) else ():
            field = schema["properties"].get(key)
            found += self.faults(item, field, whole, f"{at}.{key}") if field else [f"{at}.{key} is unknown"]
        return found


@pytest.fixture(scope="module")
def api():
    return Api()


def test_every_request_and_every_reply_of_the_mock_fits(api, shouting, tmp_path):
    faults, operations = [], set()

    class Checked(GitHubServer):
        def respond(self, method, target, headers, body):
            reply, url = super().respond(method, target, headers, body), urlsplit(target)
            operation = api.operation(method, url.path)
            operations.add(operation["operationId"])
            known = {each["name"]: each["schema"] for each in map(api.resolved, operation["parameters"])}
            query = {key: int(value) if value.isdigit() else value for key, value in parse_qsl(url.query)}
            faults.extend(api.faults(query, {"properties": known}, True, target))
            if body:
                faults.extend(api.faults(body, operation["requestBody"]["content"]["application/json"]["schema"], True))
            schema = api.resolved(operation["responses"][str(reply.status)])["content"]["application/json"]["schema"]
            sent = json.loads(reply.body) if isinstance(reply.body, str) else reply.body
            faults.extend(api.faults(sent, schema, False, target))
            return reply

    origin, head = with_bare_remote(shouting), shouting.branch("work", {"a": "1"})
    shouting.git("push", "-q", "origin", "work")
    with Checked(origin.path) as github:
        client, text = GitHub(github.origin, "team/app", TOKEN), Description(title="Title", body="Body")
        remark = {"body": "No.", "user": PERSON, "author_association": "NONE"}
        github.signing_key, github.rules, github.access = signing_key(tmp_path), ["deletion"], {"ada": "write"}
        github.reviews.append(remark | {"state": "COMMENTED", "submitted_at": "2026-01-01T00:00:00Z"})
        github.line_comments.append(remark | {"path": "a", "diff_hunk": "+1", "subject_type": "line"})
        assert client.open("main", "main", text) is None
        assert client.open("work", "main", text).number == client.open("work", "main", text).number == 1
        client.upsert_comment(1, "One")
        client.upsert_comment(1, "Two")
        client.close(1, "Why")
        assert (client.get(1).open, client.closed_by_bot(1), client.wants_signatures("main")) == (False,) * 3
        github.close(1, BOT)
        assert (client.closed_by_bot(1), client.remarks(1), len(client.line_remarks(1))) == (True, ["No."], 1)
        assert client.signed_commit(shouting.rev("work^{tree}"), [head], "Message")
    assert (faults, len(operations)) == ([], 15)


def test_the_client_reads_githubs_own_examples(api):
    class Examples(GitHubServer):
        def respond(self, method, target, headers, body):
            responses = api.operation(method, urlsplit(target).path)["responses"]
            status = min(responses)
            examples = api.resolved(responses[status])["content"]["application/json"]["examples"]
            return Raw(json.dumps(api.resolved(next(iter(examples.values())))["value"]), int(status))

    with Examples(None) as github:
        client = GitHub(github.origin, "octocat/Hello-World", TOKEN)
        pull = client.open("new-topic", "master", Description(title="Title", body="Body"))
        assert (pull.number, len(pull.head), client.get(1).node) == (1347, 40, client.find("new-topic").node)
        assert (len(client.remarks(1)), len(client.line_remarks(1)), client.closed_by_bot(1)) == (2, 1, False)
        assert (client.wants_signatures("main"), client.signed_commit("0", [], "Message")) == (False, None)
