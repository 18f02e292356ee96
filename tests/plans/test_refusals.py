"""A bad YAML plan is refused with all of its problems."""

import pytest


def test_all_problems_come_at_once_with_line_place_cause_and_fix(refusal):
    said = refusal("""
        events:
          Paid:
            descripton: Money came.
            properties:
              total: numbr
              id: {type: string, required: maybe}
              id: string
    """)

    assert said.splitlines() == [
        'plan.yaml:3: events > Paid > descripton: unknown key "descripton"',
        '  fix: did you mean "description"?',
        'plan.yaml:5: events > Paid > properties > total: unknown type "numbr"',
        '  fix: did you mean "number"?',
        "plan.yaml:7: events > Paid > properties > id: already given on line 6",
        "  fix: keep only one",
    ]


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ("{minLength: 1}", 'did you mean "min_length"?'),
        ("{entity: a/b}", "cannot name an entity type"),
        ("{required: maybe}", "expected true or false"),
        ("{description: one, and two}", "put quotes around text with a comma"),
        ("{format: e-mail}", 'did you mean "email"?'),
        ("{pattern: '('}", "a ( is never closed"),
        ("{pattern: \u201c^a$\u201d}", "use straight ones"),
        ("{properties: {\u2018a\u2019: string}}", "use straight ones"),
        ("{min_length: -1}", "use 0 or more"),
        ("{minimum: '1,000'}", "is not a number"),
        ("{minimum: 2, maximum: 1}", "so nothing can pass"),
        ("{multiple_of: 0}", '"multiple_of" must be a number above 0'),
        ("{type: string, minimum: 1}", "says nothing about a value of type string"),
        ("{type: number, format: email}", "says nothing about a value of type number"),
        ("{type: string, format: int32}", "says nothing about a value of type string"),
        ("{type: integer, enum: [a]}", "can never match"),
        ("{enum: []}", "the list is empty"),
        ("{items: {type: string, required: true}}", '"required" does nothing here'),
        ("{schema: {minContains: 1}}", "is not one that we enforce"),
        ("{schema: {$defs: {a: {items: {$ref: '#'}}}}}", "would point outside this schema"),
        ("{variants: {discriminator: by, cases: [{match: a}]}}", "not one of the properties"),
        (
            "{properties: {b: {enum: [card]}}, variants: {discriminator: b, cases: {match: crad}}}",
            "is never 'crad'",
        ),
        ("{properties: {by: string}, variants: {discriminator: by}}", '"cases" is missing'),
    ],
)
def test_a_property_that_cannot_work_is_refused(refusal, spec, words):
    said = refusal(f"events:\n  E:\n    properties:\n      p: {spec}")

    assert said.startswith("plan.yaml:4: events > E > properties > p") and words in said


def aliases(count, shape):
    """Each line is `shape`, around the line before it."""
    lines = (f"a{n + 1}: &a{n + 1} {shape.replace('X', f'*a{n}')}" for n in range(count))
    return "\n".join(["a0: &a0 1", *lines])


FILES = {
    "the plan is empty": "# nothing yet",
    "expected a mapping, found a list": "events: []\nidentify: {}",
    "plan.yaml:2: not valid YAML": "events:\n\tE: {}",
    "a second YAML document": "name: a\n---\nname: b",
    "unknown alias *gone": "events: *gone",
    "contains itself": "types: {tree: {items: tree}}",
    "is a built-in type": "types: {String: string}",
    '"required" does nothing here': "types: {id: {type: string, required: true}}",
    "over 100 levels": aliases(200, "[X]"),
    "1,000,000 values": aliases(9, "[X, X, X, X, X, X, X, X, X]"),
}


@pytest.mark.parametrize("words", FILES)
def test_a_file_that_cannot_be_a_plan_is_refused(refusal, words):
    assert words in refusal(FILES[words])
