"""sgpo.toml: what it may say, and how it is found and read."""

from sgpo.config.loading import ConfigFile, find_config
from sgpo.config.schema import Config

__all__ = ["Config", "ConfigFile", "find_config"]
