"""fastjsonschema's code generator, made to report where each failure is.

Its own errors cannot tell the key `a.b` from `b` inside `a`, and are slow to build. Here a
failing keyword calls a reporter with the value and its exact path instead. A lowered schema is
draft-07 with three more keys:

    report  the index of the reporter to call when this schema's keyword fails
    call    the index of a check to call on any value; it reports for itself
    at      for a subschema, how its value is reached: a key or index, `EACH_ITEM` or `EACH_KEY`
"""

from collections.abc import Callable
from typing import Any, Protocol, cast

from fastjsonschema.draft07 import CodeGeneratorDraft07
from fastjsonschema.ref_resolver import RefResolver

from gateway.validation.model import Schema
from gateway.validation.violations import Path, Violation

Check = Callable[[Any, Path, list[Violation]], None]

# The suffixes of the generator's loop variables.
EACH_ITEM = ("_x",)
EACH_KEY = ("_key",)


class Matcher(Protocol):
    def search(self, text: str, /) -> object: ...


def generate(lowered: Schema, checks: list[Check], matchers: dict[str, Matcher]) -> Check:
    """Compile a lowered schema, whose patterns are keys of `matchers`."""
    generator: Any = _Generator(lowered)
    scope = generator.global_state
    scope.update(CHECKS=checks, REGEX_PATTERNS=matchers)
    exec(generator.func_code, scope)
    return cast(Check, scope["validate"])


class _Generator(CodeGeneratorDraft07):
    _steps: tuple[str, ...] = ()  # the path to the current value, as Python expressions

    def __init__(self: Any, lowered: Schema) -> None:
        # The resolver gets nothing to walk: it would take a property named `$id` for a keyword.
        resolver = RefResolver("", {}, store={})
        super().__init__(lowered, resolver, use_default=False, fast_fail=False)  # type: ignore[no-untyped-call]
        self._json_keywords_to_function["call"] = lambda: self._call(self._definition["call"])

    def generate_validation_function(self: Any, uri: str, name: str) -> None:
        with self.l("def validate(data, path, found):"):
            self.generate_func_code_block(self._root_definition, "data", "data")

    def generate_func_code_block(
        self: Any, definition: Any, variable: str, variable_name: str, clear_variables: bool = False
    ) -> Any:
        outer = self._steps
        if (at := definition.get("at")) is not None:
            self._steps = (*outer, self._variable + at[0] if isinstance(at, tuple) else repr(at))
        count = super().generate_func_code_block(definition, variable, "data", clear_variables)  # type: ignore[no-untyped-call]
        if definition.get("allOf") == []:
            self.l("pass")
        self._steps = outer
        return count

    def generate_properties(self: Any) -> None:
        """Without the set of keys left over, which a lowered schema never uses."""
        with self.l("if isinstance({variable}, dict):"):
            self.l("pass")
            for key, schema in self._definition["properties"].items():
                inner = f"{self._variable}_p"
                with self.l("if ({} := {variable}.get({!r}, ...)) is not ...:", inner, key):
                    self.l("pass")
                    self.generate_func_code_block(schema, inner, "data", clear_variables=True)

    def exc(self: Any, *_: Any, **__: Any) -> None:
        self._call(self._definition["report"])

    def _call(self: Any, index: int) -> None:
        path = f"(*path, {', '.join(self._steps)})" if self._steps else "path"
        self.l("CHECKS[{}]({variable}, {}, found)", index, path, optimize=False)
