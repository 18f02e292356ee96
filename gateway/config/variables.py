"""`${NAME}` and `${NAME:-default}` in the config file's values."""

import re
from collections.abc import Mapping
from typing import Any

from gateway.documents.document import Document
from gateway.documents.problems import Place

_VARIABLE = re.compile(r"\$(\$)?\{(?:(\w+)(?::-((?:(?!\$\{)[^}])*))?\})?")


def expand(document: Document, environment: Mapping[str, str]) -> None:
    """Fill in variables after parsing, so that no value can change the file's structure."""

    def walk(value: Any, place: Place) -> Any:
        def substitute(match: re.Match[str]) -> str:
            escaped, name, default = match.groups()
            if escaped:
                return match[0][1:]
            if name is None:
                fix = "write ${NAME} or ${NAME:-default}, or $${ for the text ${"
                document.report(place, "this is not a variable that can be filled in", fix)
                return match[0]
            if (found := environment.get(name) or default) is None:
                fix = f"set it, or give a default: ${{{name}:-value}}"
                document.report(
                    place, f"the environment variable {name} is not set, or is empty", fix
                )
                return match[0]
            return str(found)

        if isinstance(value, dict):
            return {key: walk(item, (*place, key)) for key, item in value.items()}
        if isinstance(value, list):
            return [walk(item, (*place, index)) for index, item in enumerate(value)]
        return _VARIABLE.sub(substitute, value) if isinstance(value, str) else value

    document.value = walk(document.value, ())
