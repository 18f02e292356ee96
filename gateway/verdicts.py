"""What becomes of an event that its rule's shortcut did not accept."""

from gateway.events.codec import decode, encode
from gateway.events.envelope import Envelope, encodable, loosen
from gateway.events.limits import MAX_VIOLATIONS
from gateway.events.record import ACCEPTED, DROPPED, Note, Rejection
from gateway.sources import Profile
from gateway.validation.settings import FORWARD_ALL, Policy, omit
from gateway.validation.updates import without_excused
from gateway.validation.validator import Judge
from gateway.validation.violations import Violation, clip


def reach_verdict(
    event: Envelope, profile: Profile, judge: Judge, tried: bool
) -> tuple[Envelope, Note | None]:
    """The event to store, and a note if it violates the plan."""
    try:
        if not (violations := judge(event, tried)):
            return event, None
        if not (violations := without_excused(event, violations)):
            return event, None
        listed = b"[%b]" % b",".join(map(Violation.annotation, violations[:MAX_VIOLATIONS]))
        note = Note(ACCEPTED, profile.type, clip(profile.name), listed)
        note.plan_version = profile.earlier_version
        if profile.policy is not FORWARD_ALL:
            event = _enforce(event, violations, profile.policy, judge, note)
    except (ArithmeticError, RecursionError) as error:
        detail = f"the plan cannot be applied ({type(error).__name__})"
        raise Rejection("validator_error", detail) from None
    return event, note


def _enforce(
    event: Envelope, violations: list[Violation], policy: Policy, judge: Judge, note: Note
) -> Envelope:
    """Put any reason to drop `event` in `note`. Returns a copy if settings omit something."""
    culprits = []
    for violation in violations:
        setting, action = policy.action(violation)
        if action == "drop":
            note.outcome, note.reason, note.detail = DROPPED, setting, str(violation)
            return event
        if action == "omit" and violation.culprit:
            culprits.append(violation.culprit)
    mended, original = event, b""
    if culprits:
        original = encode(encodable(event))
        copy = decode(original)  # parts of a batch's context are shared between its events
        if omit(copy, culprits):
            mended = loosen(copy)
    if not policy.propagate_errors and (
        left := violations if mended is event else without_excused(mended, judge(mended, False))
    ):
        note.outcome, note.reason, note.detail = DROPPED, "propagate_errors", str(left[0])
        return event
    note.original = b"" if mended is event else original
    return mended
