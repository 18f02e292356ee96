"""Patterns mean what they do in JavaScript, whichever engine runs them."""

import json
import re
import shutil
import subprocess
from random import Random

import pytest
import re2
import regex
from hypothesis import given, settings
from hypothesis import strategies as st

from gateway.validation.authority import Authority
from gateway.validation.ecma import Translation
from gateway.validation.patterns import Budget, compile_pattern
from tests.harness import PATIENCE

ATOMS = [
    *"ab1 é😀.",
    *(r"\d", r"\D", r"\w", r"\W", r"\s", r"\S", r"\n", r"\.", r"\u{1F600}", r"\x61", r"\cJ"),
    *(r"\p{L}", r"\P{Lu}", "[a-c]", "[^a]", "[^]", "[]", r"[\s\d]", r"[^\W_]", "[$^-]", r"[\b]"),
]
REPEATS = ["", "", "", "*", "+", "?", "{2}", "{1,2}", "{2,}", "+?"]
CHARACTERS = "aaabb1 _.Aé٣😀\n\r\u2028\ufeff\x85\x1f"


def make_pattern(random, depth=2):
    def part():
        roll = random.random()
        if roll < 0.2:
            return random.choice(["^", "$", r"\b", r"\B"])
        if roll > 0.45 or not depth:
            return random.choice(ATOMS) + random.choice(REPEATS)
        inner = "|".join(make_pattern(random, depth - 1) for _ in range(random.randint(1, 2)))
        if roll < 0.27:
            return f"({random.choice(['?=', '?!', '?<=', '?<!'])}{inner})"
        return f"({random.choice(['', '?:'])}{inner}){random.choice(REPEATS)}"

    return "".join(part() for _ in range(random.randint(1, 3)))


def make_texts(random):
    return ["".join(random.choices(CHARACTERS, k=random.randrange(5))) for _ in range(20)]


@settings(max_examples=300)
@given(st.integers().map(Random))
def test_every_engine_that_may_run_a_pattern_gives_the_same_answer(random):
    source = make_pattern(random)
    translation = Translation(source)
    engines = [regex.compile(translation.python)]
    engines += [re.compile(translation.python)] if translation.plain else []
    engines += [re2.compile(translation.re2)] if translation.regular else []
    for text in make_texts(random):
        assert len({engine.search(text) is None for engine in engines}) == 1, (source, text)


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node.js")
def test_patterns_match_what_they_match_in_node():
    random = Random(0)
    sources = [
        r"(a|b)\1",
        r"(?<x>.)\k<x>",
        r"(a)?b\1$",
        *(make_pattern(random) for _ in range(600)),
    ]
    cases = [(source, make_texts(random)) for source in sources]
    # Tried at each code point: left to search, V8 also looks between the halves of an emoji.
    script = """console.log(JSON.stringify(JSON.parse(require("fs").readFileSync(0)).map(
        ([source, texts]) => texts.map(t => new RegExp(`^[^]*?(?:${source})`, "u").test(t)))))"""
    output = subprocess.check_output(
        ["node", "-e", script], input=json.dumps(cases).encode(), timeout=PATIENCE
    )

    for (source, texts), answers in zip(cases, json.loads(output), strict=True):
        for text, answer in zip(texts, answers, strict=True):
            budget = Budget()
            budget.seconds = PATIENCE
            assert compile_pattern(source).search(text, budget) is answer, (source, text)


@pytest.mark.parametrize(
    "source", ["(", "a)", "[a", "*a", "a{2,1}", "[z-a]", "(?i)a", r"\Aa", "a\\"]
)
def test_what_javascript_refuses_is_refused(source):
    with pytest.raises(ValueError):
        compile_pattern(source)


ENDLESS, BAIT = "^(?=a)(a|aa)+$", "a" * 200 + "!"


@pytest.mark.parametrize(
    ("schema", "value"),
    [
        ({"pattern": ENDLESS}, BAIT),
        ({"not": {"pattern": ENDLESS}}, BAIT),
        ({"if": {"pattern": ENDLESS}, "then": False}, BAIT),
        ({"patternProperties": {ENDLESS: False}}, {BAIT: 1}),
    ],
    ids=["pattern", "not", "if", "patternProperties"],
)
def test_running_out_of_time_is_a_violation_that_says_so(schema, value):
    authority = Authority({"items": schema})

    [violation] = authority.violations([value])

    assert violation.message.endswith(f'"{ENDLESS}" (matching ran out of time)')
    assert authority.violations([]) == []  # the next event starts afresh
