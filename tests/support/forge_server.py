"""GitHub's pull request API on loopback, written from its documentation, in front of a real bare repository."""

import json
import re
import subprocess
from urllib.parse import parse_qsl, urlsplit

from tests.support.model_server import LoopbackServer, Raw

TOKEN = "ghs_0123456789abcdef"


class GitHubServer(LoopbackServer):
    """Serves the repository `team/app`. A Raw in `faults` answers the next request that its pattern matches."""

    page_size = 2

    def __init__(self, bare):
        super().__init__()
        self.bare = bare
        self.pulls = []
        self.comments = []
        self.faults = []
        self.calls = []

    def respond(self, method, target, headers, body):
        url = urlsplit(target)
        call = f"{method} {url.path.removeprefix('/repos/team/app')}"
        self.calls.append(call)
        if headers["authorization"] not in (f"Bearer {TOKEN}", f"token {TOKEN}") or not headers["user-agent"]:
            return Raw({"message": "Bad credentials"}, 401)
        if fault := next((fault for fault in self.faults if re.fullmatch(fault[0], call)), None):
            self.faults.remove(fault)
            return fault[1]
        number = int((re.findall(r"\d+", call) or [0])[0])
        match re.sub(r"\d+", "N", call):
            case "GET /pulls":
                state = dict(parse_qsl(url.query)).get("state", "open")
                return self._page([self._shown(p) for p in reversed(self.pulls) if state in ("all", p["state"])], url)
            case "POST /pulls":
                return self._create(body)
            case "GET /pulls/N" | "PATCH /pulls/N" if number <= len(self.pulls):
                self.pulls[number - 1] |= {key: body[key] for key in ("title", "body", "state") if key in (body or {})}
                return Raw(self._shown(self.pulls[number - 1]))
            case "GET /issues/N/comments":
                return self._page([comment for comment in self.comments if comment["issue"] == number], url)
            case "GET /pulls/N/reviews":
                return self._page([], url)
            case "POST /issues/N/comments":
                return Raw(self.comment(number, body["body"], user={"type": "Bot"}), 201)
            case "PATCH /issues/comments/N":
                self.comments[number - 1]["body"] = body["body"]
                return Raw(self.comments[number - 1])
            case "POST /graphql":
                self.pulls[int(body["variables"]["id"]) - 1]["draft"] = "ToDraft" in body["query"]
                return Raw({"data": {}})
        return Raw({"message": "Not Found"}, 404)

    def comment(self, issue, body, **more):
        self.comments.append({"id": len(self.comments) + 1, "issue": issue, "body": body, **more})
        return self.comments[-1]

    def add_pull(self, branch, **fields):
        number = len(self.pulls) + 1
        head = {"ref": branch, "repo": {"full_name": "team/app"}}
        shown = {"number": number, "node_id": str(number), "html_url": f"{self.origin}/team/app/pull/{number}"}
        self.pulls.append({**shown, "state": "open", "merged": False, "draft": False, **fields, "head": head})
        return self.pulls[-1]

    def _create(self, body):
        def invalid(message):
            errors = [{"resource": "PullRequest", "code": "custom", "message": message}]
            return Raw({"message": "Validation Failed", "errors": errors}, 422)

        if any(pull["state"] == "open" and pull["head"]["ref"] == body["head"] for pull in self.pulls):
            return invalid(f"A pull request already exists for team:{body['head']}.")
        if self._git("rev-list", "--count", f"{body['base']}..{body['head']}") in ("0", ""):
            return invalid(f"No commits between {body['base']} and {body['head']}")
        if len(body["body"]) > 65536:
            return invalid("body is too long (maximum is 65536 characters)")
        return Raw(self._shown(self.add_pull(body["head"], **body)), 201)

    def _shown(self, pull):
        return {**pull, "head": {**pull["head"], "sha": self._git("rev-parse", "-q", "--verify", pull["head"]["ref"])}}

    def _page(self, items, url):
        page = int(dict(parse_qsl(url.query)).get("page", 1))
        query = re.sub(r"&?\bpage=\d+", "", url.query)
        more = page * self.page_size < len(items)
        link = {"link": f'<{self.origin}{url.path}?{query}&page={page + 1}>; rel="next"'} if more else {}
        return Raw(json.dumps(items[(page - 1) * self.page_size : page * self.page_size]), headers=link)

    def _git(self, *arguments):
        return subprocess.run(
            ["git", *arguments], cwd=self.bare, capture_output=True, text=True, check=False
        ).stdout.strip()
