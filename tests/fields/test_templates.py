import pytest

from gateway.fields.templates import MAX_MESSAGE, Template

EVENT = {"id": 7.0, "ok": True, "items": [{"sku": "a"}, {"sku": "b"}], "meta": {"}}": "own"}}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Order {{ id }} from {{meta.source}}", "Order 7 from web"),
        ("{{ ok }}/{{ absent.key }}/{ plain }", "true//{ plain }"),
        ("{{ items[*].sku }} {{ items[0] }}", 'a, b {"sku":"a"}'),
        ('{{ $.meta["}}"] }}', "own"),
        ("{{ id.__class__ }}{{ 1 + 1 }}", ""),
    ],
)
def test_substitution(text, message):
    assert Template(text).render(EVENT, {"meta.source": "web"}) == message


def test_what_a_sender_wrote_is_inert_and_clipped():
    message = Template("{{ a }}").render({"a": "{{ a }}\x1b\n" + "x" * 900}, {})
    assert message.startswith("{{ a }}  x")
    assert len(message) == MAX_MESSAGE


@pytest.mark.parametrize("text", ["{{ a", "{{ }}", "{{ a..b }}", "{{ meta.sorce }}", "x" * 2001])
def test_a_bad_template_has_a_cause_and_a_fix(text):
    with pytest.raises(ValueError) as caught:
        Template(text)
    assert len(caught.value.args) == 2
