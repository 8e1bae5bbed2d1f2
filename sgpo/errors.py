"""What can go wrong, by the exit status that it earns."""


class SgpoError(Exception):
    """A failure with a message for the user: the cause and, where there is one, the fix."""

    status = 2


class InputError(SgpoError):
    """Bad usage, config, tasks or repository state."""


class OutageError(SgpoError):
    """Something that sgpo depends on is down. Nothing was scored for it, and the same command resumes."""

    status = 3
