from sgpo.cli import cli


def commands(group=cli, prefix=""):
    """Every command by its whole name, such as `tasks check`."""
    found = {}
    for name, command in group.commands.items():
        found |= commands(command, f"{prefix}{name} ") if hasattr(command, "commands") else {prefix + name: command}
    return found
