import pytest
from hypothesis import given
from hypothesis import strategies as st

from trimtab_adapter.rules.templates import Template, Values

FIELDS = {"Series": "up", "GroupBySlice": ["pod", "job"], "LabelValuesByName": Values(pod="a|b")}


@pytest.mark.parametrize(
    ("source", "text"),
    [
        ('<<printf "%s_%03d" .Series 7>>', "up_007"),
        ("<<range $i, $label := .GroupBySlice>><<if $i>>,<<end>><<$label>><<end>>", "pod,job"),
        ("<<range $k, $v := .LabelValuesByName>><<$k>>=~<<$v | printf `%q`>><<end>>", 'pod=~"a|b"'),
        ('<<define "s">><<.Series>>[1m]<<end>><<template "s" .>>/<<template "s" .>>', "up[1m]/up[1m]"),
    ],
)
def test_what_go_templates_do_is_within_the_limits(source, text):
    assert Template(source).render(FIELDS) == text


def test_each_rendering_has_the_whole_allowance():
    template = Template("<<len (print .Series)>>")
    assert [template.render({"Series": "x" * 3_000_000}) for _ in range(2)] == ["3000000"] * 2


WORDS = '.Series .GroupBySlice . $ "%[3]*d" 0 -1 1e99 nil | ( ) index slice len printf js call if range end'
ACTIONS = st.lists(st.sampled_from(WORDS.split()), max_size=4).map(lambda words: f"<<{' '.join(words)}>>")


@given(st.lists(ACTIONS, max_size=3).map("".join))
def test_any_template_gives_text_or_says_what_is_wrong(source):
    try:
        Template(source).render(FIELDS)
    except ValueError as error:
        message = str(error)
    else:
        return
    assert message.startswith(("not a valid template: ", "the template cannot be filled in: "))
