"""Everything that sgpo does with git: snapshots, exports, branches, the ledger and the elites."""

from sgpo_archive import refs
from sgpo_archive.command import REPOSITORY_VARIABLES
from sgpo_archive.elites import TIE, Elite, Elites, refit, retain
from sgpo_archive.errors import RemoteError, RepositoryError, TooLarge
from sgpo_archive.exports import capture, export, export_paths
from sgpo_archive.ledger import append_ledger, read_ledger, stream_ledger
from sgpo_archive.lock import locked
from sgpo_archive.merging import Merged, carry_change
from sgpo_archive.remotes import Remote, remote_url
from sgpo_archive.repository import Repository, Snapshot, TreeEntry, visible_paths
from sgpo_archive.snapshots import commit_tree, write_entries, write_tree

__all__ = [
    "REPOSITORY_VARIABLES",
    "TIE",
    "Elite",
    "Elites",
    "Merged",
    "Remote",
    "RemoteError",
    "Repository",
    "RepositoryError",
    "Snapshot",
    "TooLarge",
    "TreeEntry",
    "append_ledger",
    "capture",
    "carry_change",
    "commit_tree",
    "export",
    "export_paths",
    "locked",
    "read_ledger",
    "refit",
    "refs",
    "remote_url",
    "retain",
    "stream_ledger",
    "visible_paths",
    "write_entries",
    "write_tree",
]
