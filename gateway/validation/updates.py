"""ThinkingData's updates carry a change, so a rule about the whole result is not theirs to keep."""

from msgspec import Raw

from gateway.events.codec import decode, encode
from gateway.events.envelope import Envelope
from gateway.events.thinkingdata.records import CONTEXT_KEY, USER_TYPES, remainder
from gateway.validation.violations import UNPLANNED_PROPERTY, WRONG_TYPE, Violation

MARK = encode(CONTEXT_KEY)  # in the text of every event that may be an update
_PARTIAL = ("track_update", *USER_TYPES)
_RELATIVE = ("user_add", "user_append", "user_uniq_append")
_SECTIONS = (("properties",), ("traits",))


def without_excused(event: Envelope, violations: list[Violation]) -> list[Violation]:
    """An update may leave properties out, and an amount to add need not be in the total's range."""
    if type(event.context) is Raw and MARK not in bytes(event.context):
        return violations
    context = decode(event.context) if type(event.context) is Raw else event.context
    if (operation := remainder(context).get("#type")) not in _PARTIAL:
        return violations
    return [one for one in violations if not _is_excused(one, operation in _RELATIVE)]


def _is_excused(violation: Violation, is_relative: bool) -> bool:
    path = violation.path
    if violation.type in (WRONG_TYPE, UNPLANNED_PROPERTY) or path[:1] not in _SECTIONS:
        return False
    if len(path) == 1:
        return len(violation.culprit) < 2  # it is no one property's fault
    return is_relative and len(path) == 2
