"""A real Gitea on loopback."""

import json
import os
import shutil
import socket
import subprocess
import tempfile
import urllib.error
import urllib.request
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.support.repos import eventually

SETTINGS = """
RUN_MODE = prod
[security]
INSTALL_LOCK = true
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
OFFLINE_MODE = true
DISABLE_SSH = true
[database]
DB_TYPE = sqlite3
PATH = {home}/data.db
[cron.update_checker]
ENABLED = false
[log]
LEVEL = Error
"""


@dataclass
class Gitea:
    url: str
    token: str
    read_only_token: str

    def call(self, method, path, body=None):
        headers = {"authorization": f"token {self.token}", "content-type": "application/json"}
        data = None if body is None else json.dumps(body).encode()
        with urllib.request.urlopen(
            urllib.request.Request(f"{self.url}/api/v1{path}", data, headers, method=method)
        ) as r:
            return json.loads(r.read() or "null")

    def until_accepted(self, method, path, body=None):
        """Gitea refuses while it is still starting, and a merge while it is still checking the pull request."""

        def accepted():
            try:
                self.call(method, path, body)
            except urllib.error.URLError as error:
                if getattr(error, "code", 405) not in (405, 409):
                    raise
                return False
            return True

        eventually(accepted)


@contextmanager
def running_gitea(program):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as home:
        Path(home, "app.ini").write_text(SETTINGS.format(port=port, home=home))
        path = os.pathsep.join([str(Path(program).parent), os.defpath])
        options = {"cwd": home, "env": {"HOME": home, "GITEA_WORK_DIR": home, "USER": "nobody", "PATH": path}}
        if os.geteuid() == 0:  # Gitea will not run as root.
            options |= {"user": "nobody", "group": "nogroup", "extra_groups": []}
            for name in (home, f"{home}/app.ini"):
                shutil.chown(name, "nobody")
        command = [program, "--config", f"{home}/app.ini"]

        def admin(*arguments):
            return subprocess.run([*command, *arguments], capture_output=True, text=True, check=True, **options).stdout

        def token(name, scopes):
            return admin(
                "admin", "user", "generate-access-token", "-u", "team", "-t", name, "--scopes", scopes, "--raw"
            ).strip()

        admin("migrate")
        account = ("--username", "team", "--email", "team@example.invalid", "--random-password")
        admin("admin", "user", "create", *account, "--must-change-password=false")
        gitea = Gitea(f"http://127.0.0.1:{port}", token("all", "all"), token("read", "read:repository"))
        with subprocess.Popen(
            [*command, "web"], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **options
        ) as server:
            try:
                gitea.until_accepted("GET", "/version")
                yield gitea
            finally:
                server.kill()
