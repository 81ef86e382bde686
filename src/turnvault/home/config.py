"""Our own settings file."""

import os

from msgspec import Struct, convert

from turnvault.errors import FormatError
from turnvault.home.places import Places
from turnvault.home.walk import regular_file_opener


class Config(Struct, forbid_unknown_fields=True):
    no_name: bool = False
    exclude: list[str] = []
    compaction_pointer: bool = True


def read_config(places: Places) -> Config:
    if not os.path.exists(places.config_file):
        return Config()
    import tomllib

    try:
        with open(places.config_file, encoding="utf-8-sig", opener=regular_file_opener) as file:
            return convert({key.replace("-", "_"): value for key, value in tomllib.loads(file.read()).items()}, Config)
    except (OSError, ValueError, RecursionError) as error:
        known = ", ".join(Config.__struct_fields__)
        raise FormatError(f"{places.config_file}: {error}. It is TOML in UTF-8, with the keys {known}.") from error
