"""Events and paths over so few keys that they often meet."""

from hypothesis import strategies as st

from gateway.fields.paths import EACH

keys = st.sampled_from(["a", "b", "é", 'a."b\\', ""])
scalars = (
    st.booleans()
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text(max_size=5)
    | st.sampled_from(["42", "4.10", "4.9.0-rc1", "1e999999", "2025-01-02", "9" * 900])
)
values = st.recursive(
    st.none() | scalars,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=3),
    max_leaves=8,
)
events = st.dictionaries(keys, values, min_size=2)


def paths(keys=keys):
    steps = st.lists(keys | st.sampled_from([EACH, 0, 1]), max_size=3)
    return st.builds(lambda first, rest: (first, *rest), keys, steps)
