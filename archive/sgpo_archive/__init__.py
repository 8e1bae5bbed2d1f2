"""Everything that sgpo does with git: snapshots, exports, branches, the ledger and the elites."""

from sgpo_archive import refs
from sgpo_archive.changes import Change, changes, trees_of
from sgpo_archive.ci import commit_skipping_ci
from sgpo_archive.command import REPOSITORY_VARIABLES
from sgpo_archive.commits import Commit, ancestors, commits, descendants
from sgpo_archive.elites import TIE, Elite, Elites, refit, retain
from sgpo_archive.errors import PushRefused, RemoteError, RepositoryError, TooLarge
from sgpo_archive.exports import capture, export, export_paths
from sgpo_archive.hooks import commit_for_user, recommit_for_user
from sgpo_archive.ledger import FIRST_LEDGER_SUBJECT, append_ledger, read_ledger, rewrite_ledger, stream_ledger
from sgpo_archive.lock import locked
from sgpo_archive.merging import Merged, carry_change
from sgpo_archive.remotes import Remote, remote_url
from sgpo_archive.repository import Repository, Snapshot, TreeEntry, visible_paths
from sgpo_archive.snapshots import commit_tree, write_entries, write_tree

__all__ = [
    "FIRST_LEDGER_SUBJECT",
    "REPOSITORY_VARIABLES",
    "TIE",
    "Change",
    "Commit",
    "Elite",
    "Elites",
    "Merged",
    "PushRefused",
    "Remote",
    "RemoteError",
    "Repository",
    "RepositoryError",
    "Snapshot",
    "TooLarge",
    "TreeEntry",
    "ancestors",
    "append_ledger",
    "capture",
    "carry_change",
    "changes",
    "commit_for_user",
    "commit_skipping_ci",
    "commit_tree",
    "commits",
    "descendants",
    "export",
    "export_paths",
    "locked",
    "read_ledger",
    "recommit_for_user",
    "refit",
    "refs",
    "remote_url",
    "retain",
    "rewrite_ledger",
    "stream_ledger",
    "trees_of",
    "visible_paths",
    "write_entries",
    "write_tree",
]
